package cells

import (
	"encoding/json"
	"math"
	"testing"

	"pith/backend/internal/testenv"
)

// factors returns a schedule's factor at each step of some epochs of ten steps.
func (b *book) factors(call string, epochs int) []float32 {
	b.Helper()
	s, _ := scheduleKind.convert(b.run("s = schedules." + call).Values["s"])
	rates, err := (&cell{}).rates(s, 1, epochs, 10)
	b.must(err)
	return rates
}

func TestSchedulesArePyTorchs(t *testing.T) {
	b := newBook(t)
	var want map[string][]float64
	b.must(json.Unmarshal(testenv.Run(t, testenv.Python(t, "torch"), "testdata/torch_schedules.py"), &want))
	for call, factors := range want {
		for step, got := range b.factors(call, 10) {
			if math.Abs(float64(got)-factors[step]) > 1e-6*factors[step] {
				t.Fatalf("%s gives %g at step %d, not %g", call, got, step, factors[step])
			}
		}
	}
	if len(want) == 0 {
		t.Error("PyTorch gave no schedules")
	}
}

// The values are worked out on paper from MindSpore's, PaddlePaddle's and OneFlow's formulas.
func TestSchedulesThatPyTorchLacks(t *testing.T) {
	b := newBook(t)
	for call, want := range map[string]map[int]float64{
		"linear_cosine(1)":                          {0: 0.1, 9: 1, 10: 0.973335, 50: 0.258411, 99: 4.1662e-5},
		"linear_cosine(1, warmup_from=0.5)":         {0: 0.55, 9: 1},
		"linear(2, warmup_from=0)":                  {0: 0, 10: 0.5, 20: 1, 60: 0.5, 99: 0.0125},
		"piecewise([0.1 * 3 * 10, 9], [0.1, 5e-4])": {29: 1, 30: 0.1, 89: 0.1, 90: 5e-4},
		"cosine(0.5, per_epoch=True)":               {4: 1, 9: 1, 10: 0.993181, 19: 0.993181},
		"thor(power=2, zero_at=8, halve_at=[4, 6])": {0: 0.975156, 38: 0.262656, 39: 0.125, 59: 0.015625, 79: 0, 99: 0},
		"exponential(0.25, every=4, warmup=2)":      {19: 1, 20: 1, 40: 0.5, 60: 0.25},
	} {
		got := b.factors(call, 10)
		for step, factor := range want {
			if math.Abs(float64(got[step])-factor) > 2e-5*factor {
				t.Errorf("%s gives %g at step %d, not %g", call, got[step], step, factor)
			}
		}
	}
	b.refuses(map[string]string{
		"schedules.piecewise([6, 3])":         "rising order",
		"schedules.piecewise([3, 6], [0.1])":  "one for each of the 2 boundaries",
		"schedules.exponential(every=0)":      "every must be a number above 0",
		"transforms.resized_crop((0.5, 0.1))": "scale must be (least, most)",
		"transforms.color_jitter(hue=0.6)":    "hue must be a number from 0 to 0.5",
	})
}
