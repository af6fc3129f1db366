package cells

func modelViewFunctions() []*function { return nil }
