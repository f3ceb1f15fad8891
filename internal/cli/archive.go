package cli

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
)

// standardStream is the file name that means standard input or output.
const standardStream = "-"

var errCutOff = errors.New("it is cut off")

// archiveReader reads a backup for archive/tar, which takes an archive that is
// cut between two files for a whole one. A whole one has an end mark, at which
// tar stops reading, so here the end of the input is an error.
type archiveReader struct {
	ctx context.Context
	r   io.Reader
}

func (a archiveReader) Read(p []byte) (int, error) {
	if a.ctx.Err() != nil {
		return 0, context.Cause(a.ctx)
	}
	n, err := a.r.Read(p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		if err = errCutOff; n > 0 {
			err = nil
		}
	}
	return n, err
}

// skimArchive reads a backup to its end mark, and checks its form.
func skimArchive(r archiveReader) error {
	archive := tar.NewReader(r)
	for files := 0; ; files++ {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && files > 0:
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, tar.ErrHeader):
			return errors.New("it is not a KeelMQ backup")
		case err != nil:
			return err
		case path.Dir(h.Name) != logDir:
			return fmt.Errorf("it is not a KeelMQ backup: it holds %q", h.Name)
		}
	}
}
