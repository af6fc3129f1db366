package cells

func dataViewFunctions() []*function { return nil }
