package cudnn

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"pith/kernels"
)

// ErrNoMoreEngines is wrapped by the error for a rank past the end of a search.
var ErrNoMoreEngines = errors.New("cuDNN has no more engines")

// MaxEngines bounds the engines that are fetched from each heuristic.
const MaxEngines = 64

// Tier is a class of engines. A later one is worth trying only where those before it have nothing.
type Tier uint8

// The tiers.
const (
	Preferred    Tier = iota // those that the heuristics expect to be fast
	Fallback                 // those that run nearly anything, perhaps slowly
	Unrepeatable             // those of either kind whose sums may be ordered differently from run to run
)

// Search is the engines that might run one problem, best guess first, and the plans made from them.
type Search struct {
	handle  *Handle
	arena   arena
	engines map[Tier][]descriptor
	plans   map[descriptor]*Plan
}

// Search asks for the engines that are accurate enough for a problem. One that cuDNN refuses simply has none.
func (h *Handle) Search(p Problem) *Search {
	s := &Search{handle: h, arena: arena{lib: h.lib}, engines: map[Tier][]descriptor{}, plans: map[descriptor]*Plan{}}
	operations := s.arena.operations(p)
	graph := h.build(&s.arena, "a graph", kindGraph, attr(attrGraphOps, typeDescriptor, operations...))
	if s.arena.err == nil {
		s.collect(p, graph, heuristicsA, Preferred)
		s.collect(p, graph, heuristicsFallback, Fallback)
	}
	return s
}

// collect adds one heuristic's engines to a tier. A heuristic that fails adds none.
func (s *Search) collect(p Problem, graph descriptor, mode int32, tier Tier) {
	a := &s.arena
	heuristics := s.handle.build(a, "heuristics", kindHeuristics,
		attr(attrHeuristicsMode, typeHeuristicsMode, mode), attr(attrHeuristicsGraph, typeDescriptor, graph))
	configs := make([]descriptor, MaxEngines)
	for i := range configs {
		configs[i] = a.empty(kindConfig)
	}
	for _, config := range read(a, heuristics, attrHeuristicsResults, typeDescriptor, configs) {
		a.err = nil
		numerical, behavior := a.notes(config)
		switch {
		case a.err != nil || !p.allows(numerical, behavior):
		case slices.Contains(numerical, noteNondeterministic):
			s.engines[Unrepeatable] = append(s.engines[Unrepeatable], config)
		default:
			s.engines[tier] = append(s.engines[tier], config)
		}
	}
	a.err = nil
}

// notes returns what a configuration's engine says about its arithmetic, and about its other habits.
func (a *arena) notes(config descriptor) (numerical, behavior []int32) {
	engine := []descriptor{a.empty(kindEngine)}
	read(a, config, attrConfigEngine, typeDescriptor, engine)
	return read(a, engine[0], attrEngineNumericalNotes, typeNumericalNote, make([]int32, 32)),
		read(a, engine[0], attrEngineBehaviorNotes, typeBehaviorNote, make([]int32, 32))
}

// allows reports whether an engine with these notes computes the problem as it is defined.
func (p Problem) allows(numerical, behavior []int32) bool {
	banned := []int32{noteDownConvert, noteReducedPrecision}
	if p.Type == kernels.F32 && !p.TF32 {
		// Tensor cores take float32 only as TF32, and the two transforms lose some digits too.
		banned = append(banned, noteTensorCore, noteFFT, noteWinograd)
	}
	return !slices.ContainsFunc(numerical, func(note int32) bool { return slices.Contains(banned, note) }) &&
		!slices.Contains(behavior, noteReorderedFilter) && !slices.Contains(behavior, noteReorderedBias)
}

// Plan returns the plan of the engine at a rank in a tier. Making one may compile a kernel, and takes up to a second.
func (s *Search) Plan(tier Tier, rank int) (*Plan, error) {
	if s.arena.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoMoreEngines, s.arena.err)
	}
	if rank < 0 || rank >= len(s.engines[tier]) {
		return nil, ErrNoMoreEngines
	}
	config := s.engines[tier][rank]
	if plan, ok := s.plans[config]; ok {
		return plan, nil
	}
	plan := &Plan{handle: s.handle, arena: arena{lib: s.handle.lib}}
	plan.descriptor = s.handle.build(&plan.arena, "an engine", kindPlan, attr(attrPlanConfig, typeDescriptor, config))
	workspace := []int64{0}
	read(&plan.arena, plan.descriptor, attrPlanWorkspace, typeInt64, workspace)
	if err := plan.arena.err; err != nil {
		plan.arena.destroy()
		return nil, err
	}
	plan.Workspace = int(workspace[0])
	s.plans[config] = plan
	return plan, nil
}

// Prune frees the plans that were not kept.
func (s *Search) Prune() {
	for config, plan := range s.plans {
		if !plan.kept {
			plan.arena.destroy()
			delete(s.plans, config)
		}
	}
}

// Close frees the search and all its plans. No CUDA graph that recorded one of them may run afterwards.
func (s *Search) Close() {
	for _, plan := range s.plans {
		plan.arena.destroy()
	}
	s.arena.destroy()
}

// Plan is an engine made ready for a problem.
type Plan struct {
	// Workspace is the bytes of device memory that Execute needs.
	Workspace int

	handle     *Handle
	arena      arena
	descriptor descriptor
	kept       bool
}

// Keep spares the plan from Prune.
func (p *Plan) Keep() { p.kept = true }

// Execute puts the work on the handle's stream. The addresses are on the device, at multiples of 16.
func (p *Plan) Execute(operands map[Operand]uintptr, workspace uintptr) error {
	ids := slices.Sorted(maps.Keys(operands))
	addresses := make([]uintptr, len(ids))
	for i, id := range ids {
		addresses[i] = operands[id]
	}
	lib := p.handle.lib
	a := arena{lib: lib}
	defer a.destroy()
	pack := a.build("the operands", kindVariantPack,
		attr(attrPackIDs, typeInt64, ids...), attr(attrPackPointers, typePointer, addresses...),
		attr(attrPackWorkspace, typePointer, workspace))
	if a.err != nil {
		return a.err
	}
	return lib.check("run a convolution", lib.execute(p.handle.raw, p.descriptor, pack))
}
