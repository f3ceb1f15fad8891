package web

func (c *console) overviewRoutes() []route { return nil }
