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
	"strconv"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	videoWidth, videoHeight = 1280, 720
	waitingFrames           = 50
	// encodeTime is how long ffmpeg may take for what it has not encoded at a video's end.
	encodeTime = 12 * time.Second
)

// video feeds frames to ffmpeg.
type video struct {
	config  Config
	context int // the number of the one that it shows
	path    string
	began   time.Time
	ctx     context.Context // its end kills ffmpeg
	kill    context.CancelFunc
	frames  chan frame // one without a picture is the last
	encoded chan struct{}
	ending  sync.Once

	// The encoder's, until encoded is closed.
	ffmpeg *exec.Cmd
	input  io.WriteCloser
	stderr bytes.Buffer
	err    error
}

type frame struct {
	time time.Time
	jpeg []byte
}

func startVideo(config Config, number int, path string) *video {
	v := &video{
		config: config, context: number, path: path, began: time.Now(),
		frames: make(chan frame, waitingFrames+1), encoded: make(chan struct{}),
	}
	v.ctx, v.kill = context.WithCancel(context.Background())
	go func() {
		defer close(v.encoded)
		v.err = contain.Run(v.encode)
	}()
	return v
}

// show drops the frame if ffmpeg is too far behind. It leaves room for the end.
func (v *video) show(jpeg []byte) {
	if len(v.frames) < waitingFrames {
		v.frames <- frame{time.Now(), jpeg}
	}
}

// end does not wait. An ffmpeg that has stopped reading must not hold up the lease, so it gets only so long.
func (v *video) end() {
	v.ending.Do(func() {
		v.frames <- frame{time: time.Now()}
		overdue := time.AfterFunc(encodeTime, v.kill)
		context.AfterFunc(v.ctx, func() { overdue.Stop() })
	})
}

func (v *video) encode() error {
	f := wait.Receive(v.ctx, v.frames)
	if f.jpeg == nil {
		return context.Cause(v.ctx)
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
		f = wait.Receive(v.ctx, v.frames)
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
	rate := uint32(time.Second / screen.Interval)
	fit := fmt.Sprintf("scale=%[1]d:%[2]d:force_original_aspect_ratio=decrease,pad=%[1]d:%[2]d:-1:-1:gray,format=yuv420p",
		videoWidth, videoHeight)
	ffmpeg := exec.CommandContext(v.ctx, v.config.FFmpeg, "-loglevel", "fatal", "-nostdin",
		"-probesize", "32", "-analyzeduration", "0", "-f", "ivf", "-i", "pipe:0",
		"-vf", fit, "-enc_time_base", fmt.Sprint("1:", rate), "-c:v", "libvpx", "-deadline", "realtime", "-cpu-used", "8",
		"-threads", "1", "-crf", "12", "-qmax", "40", "-b:v", "1M",
		"-fs", strconv.FormatInt(v.config.MaxVideo, 10), "-cluster_time_limit", "1000", "-flush_packets", "1", "file:"+v.path)
	ffmpeg.Stderr, ffmpeg.WaitDelay = &v.stderr, time.Second
	if v.input, err = ffmpeg.StdinPipe(); err != nil {
		return err
	}
	if err := ffmpeg.Start(); err != nil {
		return err
	}
	context.AfterFunc(v.ctx, func() { _ = v.input.Close() })
	v.ffmpeg = ffmpeg
	// Each frame has its own size. ffmpeg takes one much lower than the header's for half of an interlaced picture.
	return v.write([]byte("DKIF"), uint16(0), uint16(32), []byte("MJPG"), uint16(1), uint16(1), rate, uint32(1), uint64(0))
}

func (v *video) write(fields ...any) error {
	var data []byte
	for _, field := range fields {
		data, _ = binary.Append(data, binary.LittleEndian, field) // each has a fixed size
	}
	_, err := v.input.Write(data)
	return err
}

// finish puts the video at path. An error says why it is missing or short.
func (v *video) finish(path string) error {
	v.end()
	<-v.encoded
	failure := v.err
	if v.ffmpeg == nil {
		return fmt.Errorf("there is no video: %w", failure)
	}
	size, err := move(v.path, path)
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
	err = privatefile.Fill(to, func(w io.Writer) (err error) {
		size, err = io.Copy(w, source)
		return err
	})
	return size, err
}

// close drops what finish has not taken.
func (v *video) close() {
	v.kill()
	<-v.encoded
	_ = os.Remove(v.path) // or it goes with its folder
}
