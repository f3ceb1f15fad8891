package web

func (c *console) tokenRoutes() []route { return nil }
