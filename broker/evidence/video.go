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
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/broker/scratch"
	"github.com/browserbroker/browserbroker/broker/screen"
)

const (
	videoName               = "video.webm"
	videoWidth, videoHeight = 1280, 720
	// encodeTime is how long ffmpeg may outlast the lease: for the last screenshots, and then what it has not encoded.
	encodeTime = scope.CloseDeadline + 4*time.Second
)

// video feeds a lease's active page to ffmpeg, which starts with the first frame.
type video struct {
	config    Config
	ctx       context.Context // its end kills ffmpeg
	kill      context.CancelFunc
	following sync.WaitGroup
	closing   atomic.Pointer[[]byte] // the active page's last screenshot, since a page may close before its first frame

	// The follower's, until that has stopped.
	dir    *scratch.Dir
	ffmpeg *exec.Cmd
	input  io.WriteCloser
	stderr bytes.Buffer
	began  time.Time
	slot   int64 // of the last frame, in intervals since began
	last   []byte
	err    error
}

func startVideo(s *scope.Looks, active func() string, config Config) *video {
	v := &video{config: config, slot: -1}
	v.ctx, v.kill = context.WithCancel(context.Background())
	// An ffmpeg that has stopped reading must not hold up the lease's end.
	context.AfterFunc(s.Context(), func() { time.AfterFunc(encodeTime, v.kill) })
	v.following.Go(func() {
		screen.Follow(s.Context(), s, screen.Stream{
			MaxWidth: videoWidth, MaxHeight: videoHeight, Show: func(f screen.Frame) { v.show(f.JPEG) },
			Choose: func() string {
				v.showClosing()
				return active()
			},
		})
	})
	return v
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
	v.ffmpeg, v.began = ffmpeg, time.Now()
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

func (v *video) showClosing() {
	if jpeg := v.closing.Swap(nil); jpeg != nil {
		v.show(*jpeg)
	}
}

func (v *video) show(jpeg []byte) {
	if v.dir == nil && v.err == nil {
		v.err = v.start()
	}
	if v.err == nil {
		v.slot, v.last = max(v.slot+1, int64(time.Since(v.began)/screen.Interval)), jpeg
		v.err = v.write(uint32(len(jpeg)), v.slot, jpeg)
	}
}

// stop waits for ffmpeg, and returns its failure.
func (v *video) stop() error {
	if v.ffmpeg == nil || v.ffmpeg.ProcessState != nil {
		return v.err
	}
	_ = v.input.Close()
	if err := v.ffmpeg.Wait(); err != nil {
		return fmt.Errorf("ffmpeg failed (%w): %.300s", err, bytes.TrimSpace(v.stderr.Bytes()))
	}
	return nil
}

// finish follows the lease's end, and puts the video at path. An error says why it is missing or short.
func (v *video) finish(path string) error {
	v.following.Wait()
	if v.showClosing(); v.last != nil {
		v.show(v.last) // it lasts until now
	}
	failure := v.stop()
	if v.ffmpeg == nil && failure == nil {
		return errors.New("there is no video, since no page drew anything")
	} else if v.ffmpeg == nil {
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
	_ = v.stop()
	if v.dir != nil {
		_ = v.dir.Close() // the next video sweeps what is left
	}
}
