package prune

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"pith/backend/internal/model"
)

// method is a way to score units. Those with the lowest scores go first.
type method struct {
	name, scope string
	// kind, unless it is empty, is the only kind of layer whose filters it prunes.
	kind model.Kind
	// norms says that it reads batch norms, and so prunes only the channels that pass through one.
	norms bool
	// additive says that its scores estimate harm, which adds up, and can be weighed against what a step saves.
	additive bool
	// score gives a score to each member of a family.
	score func(s *scorer, family []*unit) ([]float64, error)
}

var methods = []method{
	{name: "group_norm", scope: Global, additive: true, score: groupNorm},
	{name: "taylor", scope: Global, additive: true, score: taylor},
	{name: "bn", scope: Global, norms: true, score: byRow(meanMagnitude)},
	{name: "conv_avg", scope: Global, kind: model.Conv, score: byRow(meanMagnitude)},
	{name: "conv_all", scope: Global, kind: model.Conv, score: byRow(func(row []float32) float64 { return sumOver(row, math.Abs) })},
	{name: "conv_max", scope: Global, kind: model.Conv, score: byRow(func(row []float32) float64 { return float64(max(slices.Max(row), -slices.Min(row))) })},
	{name: "random", scope: Layer, kind: model.Conv, score: atRandom},
	{name: "conv_threshold", scope: Layer, kind: model.Conv, score: byRow(countLarge)},
	{name: "conv_similarity", scope: Layer, kind: model.Conv, score: bySimilarity(math.Abs)},
	{name: "bn_similarity", scope: Layer, norms: true, score: bySimilarity(func(gamma float64) float64 { return gamma })},
	{name: "dnn", scope: Global, kind: model.Dense, score: byRow(meanMagnitude)},
}

// Methods lists the names that Options.Method takes.
func Methods() []string {
	names := []string{Auto}
	for _, m := range methods {
		names = append(names, m.name)
	}
	return names
}

// covers reports whether the method prunes layers of this one's kind.
func (m method) covers(l *model.Layer) bool {
	return l.HasFilters() && (m.kind == "" || m.kind == l.Kind)
}

// scorer is what a method works with.
type scorer struct {
	*graph
	Options
	ctx    context.Context
	random *rand.Rand
	// known holds what has been worked out for each channel of a layer.
	known map[int][]float64
}

// scores returns a score for each unit that may be removed.
func scores(ctx context.Context, g *graph, o Options) (map[*unit]float64, error) {
	s := &scorer{graph: g, Options: o, ctx: ctx, random: rand.New(rand.NewPCG(uint64(o.Seed), 0)), known: map[int][]float64{}}
	open := slices.DeleteFunc(slices.Clone(g.units), func(u *unit) bool {
		chosen := func(f slot) bool { return o.Only == "" || o.Only == g.Layers[f.value].Name }
		return u.pinned != "" || !slices.ContainsFunc(u.filters, chosen) || len(s.rows(u)) == 0
	})
	all := map[*unit]float64{}
	for _, family := range families(open) {
		scores, err := o.method.score(s, family)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i, u := range family {
			all[u] = scores[i]
		}
	}
	return all, nil
}

// row returns the weights of one filter, or the scale of one channel of a batch norm.
func (g *graph) row(at slot) []float32 {
	w := g.Weights[g.Layers[at.value].Name+model.Weight]
	length := len(w.F32) / w.Shape[0]
	return w.F32[at.channel*length:][:length]
}

// rows returns the slots of a unit whose weights the method reads.
func (s *scorer) rows(u *unit) (rows []slot) {
	m := s.method
	for _, at := range u.slots {
		if l := &s.Layers[at.value]; m.norms && l.Kind == model.BatchNorm || !m.norms && m.covers(l) {
			rows = append(rows, at)
		}
	}
	return rows
}

// meanOfRows scores each unit by the mean of its rows' scores.
func (s *scorer) meanOfRows(family []*unit, score func(slot) float64) []float64 {
	scores := make([]float64, len(family))
	for i, u := range family {
		rows := s.rows(u)
		for _, at := range rows {
			scores[i] += score(at) / float64(len(rows))
		}
	}
	return scores
}

func byRow(score func(row []float32) float64) func(*scorer, []*unit) ([]float64, error) {
	return func(s *scorer, family []*unit) ([]float64, error) {
		return s.meanOfRows(family, func(at slot) float64 { return score(s.row(at)) }), nil
	}
}

func sumOver(row []float32, f func(float64) float64) (sum float64) {
	for _, w := range row {
		sum += f(float64(w))
	}
	return sum
}

func meanMagnitude(row []float32) float64 { return sumOver(row, math.Abs) / float64(len(row)) }

// largeWeight is the magnitude from which conv_threshold counts a weight.
const largeWeight float32 = 0.06

func countLarge(row []float32) (count float64) {
	for _, w := range row {
		if max(w, -w) >= largeWeight {
			count++
		}
	}
	return count
}

func atRandom(s *scorer, family []*unit) ([]float64, error) {
	scores := make([]float64, len(family))
	for i := range scores {
		scores[i] = s.random.Float64()
	}
	return scores, nil
}

// byFunction asks Options.Score, once for each layer.
func byFunction(s *scorer, family []*unit) ([]float64, error) {
	for _, at := range s.rows(family[0]) {
		if l := &s.Layers[at.value]; s.known[at.value] == nil {
			scores, err := s.Score(l.Name, s.Weights[l.Name+model.Weight])
			if err != nil {
				return nil, err
			} else if len(scores) != l.Channels {
				return nil, fmt.Errorf("method must give one score for each of the %d filters of %s, not %d", l.Channels, l.Name, len(scores))
			} else if i := slices.IndexFunc(scores, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }); i >= 0 {
				return nil, fmt.Errorf("method gives filter %d of %s the score %g, and scores must be finite", i, l.Name, scores[i])
			}
			s.known[at.value] = scores
		}
	}
	return s.meanOfRows(family, func(at slot) float64 { return s.known[at.value][at.channel] }), nil
}

// bySimilarity sees each unit as a point, whose coordinates are a function of its rows' weights.
func bySimilarity(coordinate func(float64) float64) func(*scorer, []*unit) ([]float64, error) {
	return func(s *scorer, family []*unit) ([]float64, error) {
		points, distances := make([][]float64, len(family)), make([][]float64, len(family))
		for i, u := range family {
			if err := s.ctx.Err(); err != nil {
				return nil, err
			}
			for _, at := range s.rows(u) {
				for _, w := range s.row(at) {
					points[i] = append(points[i], coordinate(float64(w)))
				}
			}
			distances[i] = make([]float64, len(family))
			for j, other := range points[:i] {
				var sum float64
				for k, x := range points[i] {
					sum += (x - other[k]) * (x - other[k])
				}
				distances[i][j], distances[j][i] = sum, sum
			}
		}
		return crowding(distances), nil
	}
}

// crowding removes the point that is closest to another survivor, the first of equals, until one is left. Each one's
// score is that distance, which never falls from one to the next.
func crowding(distances [][]float64) []float64 {
	survivors, nearest := make([]int, len(distances)), make([]int, len(distances))
	scores := slices.Repeat([]float64{math.MaxFloat32}, len(distances))
	for i := range survivors {
		survivors[i], nearest[i] = i, -1
	}
	for gone := -1; len(survivors) > 1; {
		for _, i := range survivors {
			if nearest[i] != gone {
				continue
			}
			nearest[i] = -1
			for _, j := range survivors {
				if j != i && (nearest[i] < 0 || distances[i][j] < distances[i][nearest[i]]) {
					nearest[i] = j
				}
			}
		}
		gone = slices.MinFunc(survivors, func(i, j int) int { return cmp.Compare(distances[i][nearest[i]], distances[j][nearest[j]]) })
		scores[gone], survivors = distances[gone][nearest[gone]], slices.DeleteFunc(survivors, func(i int) bool { return i == gone })
	}
	return scores
}
