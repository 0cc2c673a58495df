package group

func init() { leastResetTimeout = 0 }
