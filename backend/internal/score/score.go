// Package score turns logits into labels, accuracies and a confusion matrix.
package score

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

// Scores says how well a list of images was classified. Shares are in percent.
type Scores struct {
	Top1, TopK float64
	// Loss is the mean cross-entropy.
	Loss  float64
	Count int
	// Confusion counts images by their true class, then by the predicted one.
	Confusion [][]int
	// Recall is zero for a class with no images, and Precision for one that was never predicted.
	Recall, Precision []float64
}

// Labels returns the class of each row of logits (images, classes): the first of the largest.
func Labels(logits *model.Tensor) []int32 {
	labels := make([]int32, 0, logits.Shape[0])
	for row := range slices.Chunk(logits.F32, logits.Shape[1]) {
		best := 0
		for c, v := range row {
			if v > row[best] {
				best = c
			}
		}
		labels = append(labels, int32(best))
	}
	return labels
}

// Evaluate scores logits (images, classes) against the true labels. Equal logits rank in the order of the classes.
func Evaluate(logits *model.Tensor, labels []int32, topK int) Scores {
	classes := logits.Shape[1]
	s := Scores{Count: len(labels), Confusion: make([][]int, classes)}
	for c := range s.Confusion {
		s.Confusion[c] = make([]int, classes)
	}
	actual, predicted := make([]int, classes), make([]int, classes)
	right, near := 0, 0
	for i, guess := range Labels(logits) {
		row, label := logits.F32[i*classes:][:classes], labels[i]
		s.Confusion[label][guess]++
		actual[label]++
		predicted[guess]++
		s.Loss -= logSoftmax(row)[label] / float64(s.Count)
		if guess == label {
			right++
		}
		if rank(row, int(label)) < topK {
			near++
		}
	}
	s.Top1, s.TopK = percent(right, s.Count), percent(near, s.Count)
	for c := range classes {
		s.Recall = append(s.Recall, percent(s.Confusion[c][c], actual[c]))
		s.Precision = append(s.Precision, percent(s.Confusion[c][c], predicted[c]))
	}
	return s
}

// Divergence returns the mean Kullback-Leibler divergence of the probabilities of other from those of original.
// It is zero if the two sets of logits give the same beliefs.
func Divergence(original, other *model.Tensor) float64 {
	images, classes := original.Shape[0], original.Shape[1]
	sum := 0.0
	for i := range images {
		logQ := logSoftmax(other.F32[i*classes:][:classes])
		for c, logP := range logSoftmax(original.F32[i*classes:][:classes]) {
			sum += math.Exp(logP) * (logP - logQ[c])
		}
	}
	return sum / float64(images)
}

func logSoftmax(logits []float32) []float64 {
	largest, sum := float64(slices.Max(logits)), 0.0
	for _, v := range logits {
		sum += math.Exp(float64(v) - largest)
	}
	offset, logs := largest+math.Log(sum), make([]float64, len(logits))
	for c, v := range logits {
		logs[c] = float64(v) - offset
	}
	return logs
}

// rank counts the classes that come before the label.
func rank(logits []float32, label int) (before int) {
	for c, v := range logits {
		if v > logits[label] || v == logits[label] && c < label {
			before++
		}
	}
	return before
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
