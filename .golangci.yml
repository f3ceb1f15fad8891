version: "2"

run:
  timeout: 8m
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
    - zerologlint
  settings:
    depguard:
      rules:
        store:
          files: ["**/store/**", "!$test"]
          deny:
            - { pkg: net/http, desc: the store knows no HTTP }
            - { pkg: github.com/keelmq/keelmq/flusher, desc: the store starts no flush loop }
            - { pkg: github.com/keelmq/keelmq/internal/broker, desc: imports point from the broker to the store }
        flusher:
          files: ["**/flusher/**", "!$test"]
          deny:
            - { pkg: os, desc: the flusher knows no files }
            - { pkg: github.com/keelmq/keelmq/store, desc: the flusher declares the interface that it drives }
            - { pkg: github.com/keelmq/keelmq/internal/broker, desc: imports point from the broker to the flusher }
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (io.ReadCloser).Close]
    funlen:
      lines: 70
      statements: -1
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    generated: lax
    rules:
      # Test helpers close the bodies that they return, which the linter cannot follow.
      - path: _test\.go
        linters: [bodyclose]
      - path: _test\.go
        linters: [errcheck]
        text: Close. is not checked

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
