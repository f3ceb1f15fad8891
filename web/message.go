package web

func (c *console) messageRoutes() []route { return nil }
