package cli

import (
	"bufio"
	"bytes"
	"io"
)

// maxEventLine leaves room for a body of which JSON escapes every byte.
const maxEventLine = 6*maxBody + 1<<20

// event is one block of Server-Sent Events, in which a broker writes each field once.
type event struct {
	name, id string
	data     []byte
}

// readEvents passes on each whole block, so an id never comes without its data.
// It returns nil at the end of the input.
func readEvents(r io.Reader, handle func(event) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxEventLine)
	for e := (event{}); lines.Scan(); {
		if len(lines.Bytes()) == 0 {
			if err := handle(e); err != nil {
				return err
			}
			e = event{}
		}
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			e.name = string(value)
		case "id":
			e.id = string(value)
		case "data":
			e.data = bytes.Clone(value)
		}
	}
	return lines.Err()
}
