package store

// The names in a data directory.
const (
	logDir         = "commitlog"
	queueDir       = "consumequeue"
	indexDir       = "index"
	checkpointName = "checkpoint"
	reserveName    = "reserve"
	removedDir     = "removed"        // keeps the bytes that a repair has replaced
	nextLogDir     = "commitlog.next" // a whole commit log that the next Open puts in place of the present one

	// identityName, in logDir, makes a directory a cluster's member. A backup leaves it out.
	identityName = "node"
)
