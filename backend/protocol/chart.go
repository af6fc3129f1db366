package protocol

// Chart draws columns of a table against another. Charts are stored in manifests, so JSON names never change.
type Chart struct {
	Title string    `json:"title"`
	Form  ChartForm `json:"form,omitempty"`
	X     string    `json:"x"`
	Y     []string  `json:"y"`
	// By, if set, names a column. The rows that share a value there are a series of their own.
	By string `json:"by,omitempty"`
	// XMax, if set, is where the x axis ends, so that a growing curve fills a fixed frame.
	XMax float64 `json:"x_max,omitempty"`
	// Label, if set, names a text column. The rows are then labelled points instead of a line.
	Label string `json:"label,omitempty"`
	// Range, if set, holds the lowest and highest x that a quantizer keeps, which a histogram marks.
	Range []float64 `json:"range,omitempty"`
	// Where, if set, keeps only the rows whose By column has this text, so that one table can feed many charts.
	Where string `json:"where,omitempty"`
}

// ChartForm says how a chart's rows are drawn.
type ChartForm string

// The forms of chart.
const (
	// FormCurve is a line through the rows, or labelled points if the chart has a Label.
	FormCurve ChartForm = ""
	// FormBars is a bar for each row, named by the text column X.
	FormBars ChartForm = "bars"
	// FormHistogram takes X as the centres of bins of one width, and Y as their counts.
	FormHistogram ChartForm = "histogram"
)
