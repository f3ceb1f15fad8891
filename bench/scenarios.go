package main

var scenarios = []scenario{
	{"many-connections", manyConnections},
	{"one-connection", oneConnection},
	{"batches", batches},
	{"keys", keys},
	{"consuming", consuming},
	{"many-topics", manyTopics},
	{"cold-reader", coldReader},
	{"churn", churn},
	{"scale", scale},
	{"modes", modes},
	{"cluster", cluster},
	{"access", access},
	{"baseline", baseline},
	{"idle", idle},
	{"wake-up", wakeUp},
	{"look-ups", lookUps},
	{"delays", delays},
	{"keeping-up", keepingUp},
	{"backlog", backlog},
	{"console", console},
}
