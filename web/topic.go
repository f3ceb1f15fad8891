package web

func (c *console) topicRoutes() []route { return nil }
