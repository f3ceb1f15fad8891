package cli

import (
	"runtime"
	"runtime/debug"
)

type versionCommand struct {
	Output output `embed:""`
}

type versionLine struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Run prints the version that the go command stamped: a tag, or a date and a commit.
func (c *versionCommand) Run() error {
	v := versionLine{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		v.Version = build.Main.Version
	}
	return c.Output.say(v, "keelmq %s %s %s", v.Version, v.Go, v.Platform)
}
