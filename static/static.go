// Package static holds the console's style sheets, script and icon.
package static

import "embed"

// Files is served under /admin/static/.
//
//go:embed *.css *.js *.svg
var Files embed.FS
