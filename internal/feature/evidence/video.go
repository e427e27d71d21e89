package evidence

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	videoName               = "video.webm"
	videoWidth, videoHeight = 1280, 720
	waitingFrames           = 50
	// encodeTime is how long ffmpeg may outlast the lease: for the last screenshots, and then what it has not encoded.
	encodeTime = scope.CloseDeadline + 4*time.Second
)

// video feeds a lease's active page to ffmpeg, which starts with the first frame.
type video struct {
	config    Config
	ctx       context.Context // its end kills ffmpeg
	kill      context.CancelFunc
	following sync.WaitGroup
	frames    chan frame // one without a picture is the last
	encoded   chan struct{}

	// The encoder's, until encoded is closed.
	dir    *scratch.Dir
	ffmpeg *exec.Cmd
	input  io.WriteCloser
	stderr bytes.Buffer
	err    error
}

type frame struct {
	time time.Time
	jpeg []byte
}

func startVideo(s *scope.Scope, active func() string, config Config) *video {
	v := &video{config: config, frames: make(chan frame, waitingFrames), encoded: make(chan struct{})}
	v.ctx, v.kill = context.WithCancel(context.Background())
	// An ffmpeg that has stopped reading must not hold up the lease's end.
	context.AfterFunc(s.Context(), func() { time.AfterFunc(encodeTime, v.kill) })
	v.following.Go(func() {
		stream := screen.Stream{
			MaxWidth: videoWidth, MaxHeight: videoHeight, Choose: active, Show: func(f screen.Frame) { v.show(f.JPEG) },
		}
		s.Contain(func() { screen.Follow(s.Context(), s, stream) })
	})
	go func() {
		defer close(v.encoded)
		v.err = contain.Run(v.encode)
	}()
	return v
}

// show drops the frame if ffmpeg is too far behind.
func (v *video) show(jpeg []byte) {
	wait.Offer(v.frames, frame{time.Now(), jpeg})
}

func (v *video) next() (f frame) {
	select {
	case f = <-v.frames:
	case <-v.ctx.Done():
	}
	return f
}

func (v *video) encode() error {
	f := v.next()
	if f.jpeg == nil {
		return errors.New("no page drew anything")
	}
	err := v.start()
	if v.ffmpeg == nil {
		return err
	}
	began, slot := f.time, int64(-1) // in intervals
	for ending := false; err == nil; {
		slot = max(slot+1, int64(f.time.Sub(began)/screen.Interval))
		if err = v.write(uint32(len(f.jpeg)), slot, f.jpeg); ending || err != nil {
			break
		}
		shown := f.jpeg
		f = v.next()
		if f.jpeg == nil {
			f.jpeg, ending = shown, true // it lasts until the end
		}
	}
	_ = v.input.Close()
	// A write fails when ffmpeg has exited, which it does without an error at the limit of size.
	if err := v.ffmpeg.Wait(); err != nil {
		return fmt.Errorf("ffmpeg failed (%w): %.300s", err, bytes.TrimSpace(v.stderr.Bytes()))
	}
	return nil
}

// start has ffmpeg read IVF, the simplest container that gives each frame its time. A page at rest then costs nothing.
func (v *video) start() (err error) {
	if v.dir, err = scratch.Open(v.config.Scratch); err != nil {
		return err
	}
	rate := uint32(time.Second / screen.Interval)
	fit := fmt.Sprintf("scale=%[1]d:%[2]d:force_original_aspect_ratio=decrease,pad=%[1]d:%[2]d:-1:-1:gray,format=yuv420p",
		videoWidth, videoHeight)
	ffmpeg := exec.CommandContext(v.ctx, v.config.FFmpeg, "-loglevel", "fatal", "-nostdin",
		"-probesize", "32", "-analyzeduration", "0", "-f", "ivf", "-i", "pipe:0",
		"-vf", fit, "-enc_time_base", fmt.Sprint("1:", rate), "-c:v", "libvpx", "-deadline", "realtime", "-cpu-used", "8",
		"-threads", "1", "-crf", "12", "-qmax", "40", "-b:v", "1M",
		"-fs", strconv.FormatInt(v.config.MaxVideo, 10), "file:"+v.path())
	ffmpeg.Stderr, ffmpeg.WaitDelay = &v.stderr, time.Second
	if v.input, err = ffmpeg.StdinPipe(); err != nil {
		return err
	}
	if err := ffmpeg.Start(); err != nil {
		return err
	}
	context.AfterFunc(v.ctx, func() { _ = v.input.Close() })
	v.ffmpeg = ffmpeg
	return v.write([]byte("DKIF"), uint16(0), uint16(32), []byte("MJPG"), uint16(videoWidth), uint16(videoHeight),
		rate, uint32(1), uint64(0))
}

func (v *video) path() string { return filepath.Join(v.dir.Path(), videoName) }

func (v *video) write(fields ...any) error {
	var data []byte
	for _, field := range fields {
		data, _ = binary.Append(data, binary.LittleEndian, field) // each has a fixed size
	}
	_, err := v.input.Write(data)
	return err
}

// finish follows the lease's end, and puts the video at path. An error says why it is missing or short.
func (v *video) finish(path string) error {
	v.following.Wait()
	select {
	case v.frames <- frame{time: time.Now()}:
	case <-v.encoded:
	}
	<-v.encoded
	failure := v.err
	if v.ffmpeg == nil {
		return fmt.Errorf("there is no video: %w", failure)
	}
	size, err := move(v.path(), path)
	switch {
	case err != nil || size == 0:
		_ = os.Remove(path)
		return fmt.Errorf("there is no video: %w", cmp.Or(failure, err, io.ErrUnexpectedEOF))
	case failure != nil:
		return fmt.Errorf("the video ends early: %w", failure)
	case size >= v.config.MaxVideo:
		return errors.New("the video ends early, at --max-video-size")
	}
	return nil
}

// move copies where the data folder is on another volume.
func move(from, to string) (size int64, err error) {
	source, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	if os.Chmod(from, 0o600) == nil && os.Rename(from, to) == nil {
		return source.Seek(0, io.SeekEnd)
	}
	err = writeFile(filepath.Dir(to), filepath.Base(to), func(w io.Writer) (err error) {
		size, err = io.Copy(w, source)
		return err
	})
	return size, err
}

// close follows the lease's end, and drops what finish has not taken.
func (v *video) close() {
	v.kill()
	v.following.Wait()
	<-v.encoded
	if v.dir != nil {
		_ = v.dir.Close() // the next video sweeps what is left
	}
}
