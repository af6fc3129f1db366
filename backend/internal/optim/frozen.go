package optim

import (
	"math/rand/v2"
	"slices"

	"pith/backend/internal/model"
)

// Learns reports whether a layer has tensors that training changes.
func Learns(l *model.Layer) bool {
	return l.HasFilters() || l.Kind == model.BatchNorm || l.Kind == model.Arithmetic && l.Constant != nil && l.Constant.Learned
}

// Learners names the layers that learn and meet a condition, in the model's order.
func Learners(m *model.Model, chosen func(*model.Layer) bool) (names []string) {
	for i := range m.Layers {
		if l := &m.Layers[i]; Learns(l) && chosen(l) {
			names = append(names, l.Name)
		}
	}
	return names
}

// Backbone names the layers that learn, but for the heads. A head is the last conv or dense layer on the way to the
// logits or to an auxiliary loss, with whatever follows it.
func Backbone(m *model.Model) []string {
	head := map[string]bool{m.Output(): true}
	for _, l := range slices.Backward(m.Layers) {
		if head[l.Name] = head[l.Name] || l.Loss > 0; head[l.Name] && !l.HasFilters() {
			head[l.Inputs[0]] = true
		}
	}
	return Learners(m, func(l *model.Layer) bool { return !head[l.Name] })
}

// Freezing is MindSpore's gradient freezing. The layers are cut into groups, and each update has a level: at level k
// the first k groups get no gradient, so the backward pass stops early.
type Freezing struct {
	// Share is the share of updates whose level is above 0.
	Share  float64
	Groups int
	// Cycle takes the levels in turn, and not at random.
	Cycle bool
}

// Split returns the group of each layer that learns and is not frozen, and the number of groups. A unit is a conv or
// dense layer with the batch norm and whatever else follows it. Each group has as many units as the others, and the
// last takes those that are left over. A model with too few units has one in each group.
func (f Freezing) Split(m *model.Model, frozen []string) (groupOf map[string]int, groups int) {
	groupOf, units := map[string]int{}, 0
	for i := range m.Layers {
		if l := &m.Layers[i]; Learns(l) && !slices.Contains(frozen, l.Name) {
			if l.HasFilters() {
				units++
			}
			groupOf[l.Name] = max(units-1, 0)
		}
	}
	groups = max(min(f.Groups, units), 1)
	for name, unit := range groupOf {
		groupOf[name] = min(unit/max(units/groups, 1), groups-1)
	}
	return groupOf, groups
}

// MostGroups bounds Freezing.Groups. Each level is a program of its own.
const MostGroups = 32

// Levels returns the level of each update of a run, for the number of groups that Split gave.
func (f Freezing) Levels(updates, groups int, seed uint32) []uint8 {
	levels := make([]uint8, updates)
	if groups < 2 {
		return levels
	}
	if f.Cycle {
		// The nudge keeps a quotient that should be whole from being rounded down.
		whole := max(int(min(float64(groups-1)*(1-f.Share)/f.Share+1e-9, float64(updates))), 1)
		for i := range levels {
			levels[i] = uint8(max(i%(whole+groups-1)-whole+1, 0))
		}
		return levels
	}
	random, frozen := rand.NewPCG(uint64(seed), 0x667265657a65), 0
	for i := 1; i < updates; i++ {
		if float64(frozen) >= f.Share*float64(i) {
			continue
		}
		// Level k holds groups-k of the tickets.
		level, ticket := 1, int(random.Uint64()%uint64(groups*(groups-1)/2))
		for ; ticket >= groups-level; level++ {
			ticket -= groups - level
		}
		levels[i] = uint8(level)
		frozen++
	}
	return levels
}
