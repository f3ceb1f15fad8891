package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
)

type verifyCommand struct {
	Dir  string `arg:"" help:"A data directory that no broker is using."`
	JSON bool   `help:"Print the report as JSON."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	r, err := inspect(ctx, c.Dir, newBar("verifying"), nil)
	if err != nil {
		return err
	}
	if c.JSON {
		return cmp.Or(json.NewEncoder(os.Stdout).Encode(r), r.verdict())
	}
	r.printFindings(os.Stdout)
	if r.Sound {
		fmt.Printf("%s is sound: %s\n", c.Dir, r.contents())
	} else {
		fmt.Printf("%s is damaged, and still has %s; see `keelmq repair`\n", c.Dir, r.contents())
	}
	return r.verdict()
}
