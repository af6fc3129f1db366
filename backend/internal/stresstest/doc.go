// Package stresstest holds tests that put a real pith serve --class through a whole class's lab, through kills at random
// moments, and through each of the other faults. They reach it as its users do, by its routes and sockets on loopback,
// and compare what it gives with a lone pith run. Each has a short form, which is a test, and a long one, which is a
// benchmark. They need Linux, whose /proc tells a server's workers.
package stresstest
