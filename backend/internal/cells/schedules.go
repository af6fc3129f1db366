package cells

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"
)

// setting is a part of a training recipe. It has no attributes, and its text is the call that made it.
type setting struct{ kind, call string }

func (s setting) String() string { return s.call }
func (s setting) class() class   { return class{name: s.kind} }

// schedule is a factor on the learning rate: a straight rise for warmup epochs, and then a curve.
type schedule struct {
	setting
	warmup, from float64
	// early says that the rise is a step ahead: it leaves from at once, and reaches 1 on its own last step.
	early    bool
	perEpoch bool
	curve    curve
}

type curve func(at moment) float64

// moment is a step of training after the warm-up, with the lengths in steps of the warm-up, the schedule and an epoch.
type moment struct{ step, rising, total, epoch float64 }

// passed is how much of the time after the warm-up has passed, from 0 up to 1.
func (m moment) passed() float64 { return (m.step - m.rising) / (m.total - m.rising) }

func (s *schedule) factor(m moment) float64 {
	switch {
	case m.step < m.rising && s.early:
		return s.from + (1-s.from)*(m.step+1)/m.rising
	case m.step < m.rising:
		return s.from + (1-s.from)*m.step/m.rising
	case s.perEpoch:
		m.step = max(m.step-math.Mod(m.step, m.epoch), m.rising)
	}
	return s.curve(m)
}

// slack keeps a boundary such as 0.3 × 90 epochs on its step, whichever way the product was rounded.
const slack = 1e-9

var (
	shareKind    = number("a number from 0 to 1", func(x float64) bool { return x >= 0 && x <= 1 })
	epochsKind   = listOf("a list of epochs", nonNegative, 0)
	endParameter = parameter{"end=0", shareKind, "The factor that it falls towards."}
)

// falling returns a curve that has the shape of one from 1 to 0, but falls towards the argument end.
func falling(a arguments, shape func(passed float64) float64) (curve, error) {
	end := get[float64](a, "end")
	return func(m moment) float64 { return end + (1-end)*shape(m.passed()) }, nil
}

// scheduleRow declares a schedule.
type scheduleRow struct {
	name, help      string
	params, options []parameter
	curve           func(a arguments) (curve, error)
}

func scheduleRows() []scheduleRow {
	return []scheduleRow{
		{"cosine", "falls from 1 along half a cosine, step by step.", nil, []parameter{endParameter}, func(a arguments) (curve, error) {
			return falling(a, func(passed float64) float64 { return (1 + math.Cos(math.Pi*passed)) / 2 })
		}},
		{"constant", "stays at 1.", nil, nil, func(arguments) (curve, error) { return func(moment) float64 { return 1 }, nil }},
		{"piecewise", "drops at some epochs, and is level between them.", []parameter{
			{"boundaries=None", optional(epochsKind), "The epochs after which it drops, in rising order and warm-up included. `None` is half and three quarters of the way."},
			{"factor=0.1", either(nonNegative, listOf("a list with the factor after each boundary", nonNegative, 1)), "What each drop multiplies it by."},
		}, nil, piecewise},
		{"exponential", "shrinks smoothly, by the same share in every epoch after the warm-up.", []parameter{
			{"factor=0.9", shareKind, "What it is multiplied by over `every` epochs."},
			{"every=1", positive, "A number of epochs."},
		}, nil, func(a arguments) (curve, error) {
			factor, every := get[float64](a, "factor"), get[float64](a, "every")
			return func(m moment) float64 { return math.Pow(factor, (m.step-m.rising)/(every*m.epoch)) }, nil
		}},
		{"poly", "is the share of the steps that are left, raised to a power.", []parameter{{"power=2", positive, "The power."}}, []parameter{endParameter},
			func(a arguments) (curve, error) {
				power := get[float64](a, "power")
				return falling(a, func(passed float64) float64 { return math.Pow(1-passed, power) })
			}},
		{"linear", "falls from 1 in equal steps.", nil, []parameter{endParameter}, func(a arguments) (curve, error) {
			return falling(a, func(passed float64) float64 { return 1 - passed })
		}},
		{linearCosine, "is a falling line times most of half a cosine. MindSpore's ResNet calls it `cosine`.", nil, nil, func(arguments) (curve, error) {
			return func(m moment) float64 {
				decaying := m.total - m.rising
				return (m.total-m.step)/decaying*(1+math.Cos(0.94*math.Pi*m.step/decaying))/2 + 1e-5
			}, nil
		}},
		{"thor", "falls as a power of the epochs that are left until `zero_at`, as MindSpore has it for THOR.", []parameter{
			{"power=4.9687", positive, "The power."},
			{"zero_at=50", positive, "The epoch at which it would reach 0."},
			{"halve_at=[39, 40]", epochsKind, "It is also halved at each of these epochs."},
		}, nil, func(a arguments) (curve, error) {
			power, zero, halvings := get[float64](a, "power"), get[float64](a, "zero_at"), getList[float64](a, "halve_at")
			return func(m moment) float64 {
				done := (m.step + 1) / m.epoch
				return math.Ldexp(math.Pow(max(1-done/zero, 0), power), -reached(halvings, done))
			}, nil
		}},
	}
}

const linearCosine = "linear_cosine"

// reached counts the boundaries that a number of epochs has reached.
func reached(boundaries []float64, epochs float64) (n int) {
	for _, boundary := range boundaries {
		if epochs+slack >= boundary {
			n++
		}
	}
	return n
}

func piecewise(a arguments) (curve, error) {
	boundaries, ofTheWay := getList[float64](a, "boundaries"), a.isNone("boundaries")
	if ofTheWay {
		boundaries = []float64{0.5, 0.75}
	} else if !slices.IsSorted(boundaries) {
		return nil, errors.New("boundaries must be in rising order")
	}
	factors := []float64{1}
	if drop, ok := a.values["factor"].(float64); ok {
		for i := range boundaries {
			factors = append(factors, factors[i]*drop)
		}
	} else if factors = append(factors, getList[float64](a, "factor")...); len(factors) != len(boundaries)+1 {
		return nil, fmt.Errorf("factor must be one number, or a list with one for each of the %d boundaries", len(boundaries))
	}
	return func(m moment) float64 {
		if ofTheWay {
			return factors[reached(boundaries, m.step/m.total)]
		}
		return factors[reached(boundaries, m.step/m.epoch)]
	}, nil
}

func scheduleFunctions() (functions []*function) {
	for _, row := range scheduleRows() {
		functions = append(functions, &function{
			name: "schedules." + row.name, help: "Returns a factor on the learning rate that " + row.help,
			params: append(row.params, parameter{"warmup=0", nonNegative, "The epochs over which the factor first rises to 1, in equal steps."}),
			options: append(row.options,
				parameter{"warmup_from=None", optional(shareKind), "The factor that the warm-up rises from. With `None`, its first step is one step above 0."},
				parameter{"per_epoch=False", boolean, "After the warm-up, hold the factor that each epoch starts with."},
			),
			run: func(_ *cell, a arguments) (any, error) {
				curve, err := row.curve(a)
				return &schedule{
					setting: setting{"schedule", a.String()}, warmup: get[float64](a, "warmup"), from: get[float64](a, "warmup_from"),
					early: a.isNone("warmup_from") || row.name == linearCosine, perEpoch: get[bool](a, "per_epoch"), curve: curve,
				}, err
			},
		})
	}
	return functions
}

var scheduleKind = either(instance[*schedule]("a schedule"), is[*starlark.Function]("a function of (step, total)"))

// rates returns the learning rate of every step, for an argument of scheduleKind.
func (c *cell) rates(chosen any, rate float64, epochs, stepsPerEpoch int) ([]float32, error) {
	const mostSteps = 50_000_000
	total := epochs * stepsPerEpoch
	if total > mostSteps {
		return nil, fmt.Errorf("%d epochs of %d steps are more than the %d steps that one call takes; lower epochs, or raise batch", epochs, stepsPerEpoch, mostSteps)
	}
	rates := make([]float32, total)
	if s, ok := chosen.(*schedule); ok {
		at := moment{rising: math.Round(s.warmup * float64(stepsPerEpoch)), total: float64(total), epoch: float64(stepsPerEpoch)}
		if at.rising > at.total {
			c.note("train: the warm-up is longer than the training, so the rate never reaches %g", rate)
		}
		for step := range rates {
			at.step = float64(step)
			rates[step] = float32(rate * s.factor(at))
		}
		return rates, nil
	}
	for step := range rates {
		v, err := starlark.Call(c.thread, chosen.(starlark.Value), toTuple(step, total), nil)
		if err != nil {
			return nil, fmt.Errorf("schedule: %w", err)
		}
		factor, err := nonNegative.check(fmt.Sprintf("what schedule returns for step %d", step), v)
		if err != nil {
			return nil, err
		}
		rates[step] = float32(rate * factor.(float64))
	}
	return rates, nil
}
