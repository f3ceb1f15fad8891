package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/keelmq/keelmq/internal/units"
)

type backupCommand struct {
	Broker remote `embed:""`
	File   string `arg:"" help:"The tar file to make, or - for standard output. It must not exist."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	if c.File == standardStream {
		if isTerminal(os.Stdout) {
			return errors.New("a backup is not text: name a file, or redirect the output")
		}
		_, err := c.download(ctx, os.Stdout)
		return err
	}
	var size int64
	err := createFile(c.File, func(w io.Writer) (err error) {
		size, err = c.download(ctx, w)
		return err
	})
	if err == nil {
		fmt.Printf("saved %s in %s\n", units.FormatSize(size), c.File)
	}
	return err
}

func (c *backupCommand) download(ctx context.Context, w io.Writer) (size int64, err error) {
	progress := newBar("saving")
	defer progress.erase()
	if progress.shown {
		progress.total = c.estimate(ctx)
	}
	body, err := c.Broker.get(ctx, "/v1/store/backup")
	if err != nil {
		return 0, err
	}
	defer body.Close()
	out := bufio.NewWriterSize(w, 1<<20)
	if err := skimArchive(archiveReader{ctx, io.TeeReader(body, io.MultiWriter(out, progress))}); err != nil {
		return 0, fmt.Errorf("the download failed after %s: %w", units.FormatSize(progress.done), err)
	}
	return progress.done, out.Flush()
}

// estimate returns about how large a backup will be, or 0.
func (c *backupCommand) estimate(ctx context.Context) (size int64) {
	body, err := c.Broker.get(ctx, "/v1/store")
	if err != nil {
		return 0
	}
	defer body.Close()
	var status struct{ Files []struct{ Wrote int64 } }
	if json.NewDecoder(body).Decode(&status) != nil {
		return 0
	}
	for _, f := range status.Files {
		size += f.Wrote
	}
	return size
}
