package cells

import "testing"

func TestMatchesSaysWhatDiffers(t *testing.T) {
	b := newBook(t)
	b.gives(map[string]string{
		"matches(tensor([[1, 2]]), [[1, 2.00001]]), matches((3, 4), [3, 4]), matches(1000.005, 1000)": "True True True",
		"matches([math.nan, math.inf], [math.nan, math.inf]), matches(1.4, 1, tolerance=0.5)":         "True True",
		"matches(tensor([[1, 2, 3], [0, 5, 0]]), [[1, 2, 3], [4, 5, 6]])":                             "Expected 4 at [1][0], but got 0. Wrong values: 2 of 6.\nFalse",
		"matches([math.inf, 2], [math.inf, 1])":                                                       "Expected 1 at [1], but got 2. Wrong values: 1 of 2.\nFalse",
		"matches(600001, 600000, tolerance=0)":                                                        "Expected 600000, but got 600001.\nFalse",
		"matches(math.nan, 1)":                                                                        "Expected 1, but got NaN.\nFalse",
		"matches(tensor([[1], [1]]), [1, 1])":                                                         "Expected the shape (2,), but got the shape (2, 1).\nFalse",
		"matches(None, 1)":                                                                            "Expected one number, but got None. Is a return missing?\nFalse",
		"matches([1, [2]], [1, 2])":                                                                   "Expected the shape (2,), but got [1, [2]].\nFalse",
		"matches(range(1 << 40), 1)":                                                                  "Expected one number, but got this range.\nFalse",
	})
	b.refuses(map[string]string{`matches(1, "one")`: "want must be a number"})
}
