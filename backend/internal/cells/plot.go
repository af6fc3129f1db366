package cells

func plotFunctions() []*function { return nil }

func plotClasses() []class { return nil }
