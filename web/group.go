package web

func (c *console) groupRoutes() []route { return nil }
