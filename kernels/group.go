package kernels

// Group is one rank's end of the processes that train a model together. It moves host memory.
//
// Every rank starts the same exchanges in the same order, with the same lengths. An exchange goes on beside its
// caller, who leaves the memory alone until it has waited. Exchanges end in the order in which they were started, and
// give every rank the same bits. After one has failed, all later ones do.
type Group interface {
	// Rank is this process's place among Size, from 0.
	Rank() int
	Size() int
	// AllReduce replaces the values on every rank by their sum over the ranks.
	AllReduce(values []float32) Exchange
	// Reduce does the same on the root alone. The other ranks' values end undefined.
	Reduce(values []float32, root int) Exchange
	// Broadcast replaces the bytes on every rank by the root's.
	Broadcast(bytes []byte, root int) Exchange
	// AllGather fills all, which has Size equal parts, from the part that each rank has filled at its own place.
	AllGather(all []byte) Exchange
}

// Watcher is a Group that notices a lost rank even between its exchanges. A Joiner's own way between the ranks may not.
type Watcher interface {
	// Err says why the group can exchange nothing more, or is nil. Any goroutine may call it.
	Err() error
}

// Exchange is a transfer among ranks that has been started.
type Exchange interface {
	// Wait returns when this rank's part has ended. It may be called more than once.
	Wait() error
}
