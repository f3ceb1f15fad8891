package main

var scenarios = []scenario{
	{"idle", idle},
	{"wake-up", wakeUp},
	{"look-ups", lookUps},
	{"delays", delays},
	{"keeping-up", keepingUp},
	{"backlog", backlog},
}
