package kernels

// Hits counts the images of a batch whose target is among the K largest of its float Logits (N,1,1,C), and writes
// that to element step of Log (I32; steps). Only the first Classes logits count, and equal ones rank in the order
// of the classes. An image whose target's logit is NaN is a miss.
type Hits struct {
	K, Classes                  int
	Logits, Targets, Clock, Log *Tensor
}

// Operands implements Op.
func (o *Hits) Operands() (reads, writes []*Tensor) {
	return list(o.Logits, o.Targets, o.Clock, o.Log), list(o.Log)
}
