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
	// BinWidth, if set, is that of a histogram's bins. One bin alone could not tell it.
	BinWidth float64 `json:"bin_width,omitempty"`
	// Where, if set, keeps only the rows whose By column has this text, so that one table can feed many charts.
	Where string `json:"where,omitempty"`
	// Spread, if set, draws the rows of a series that share an x as their mean, with that spread around it.
	Spread Spread `json:"spread,omitempty"`
	// Log and Smooth are how the chart is seen at first: on a logarithmic y axis, and as a moving average in which
	// the past has that weight. LogX makes the x axis logarithmic.
	Log    bool    `json:"log,omitempty"`
	Smooth float64 `json:"smooth,omitempty"`
	LogX   bool    `json:"log_x,omitempty"`
	// Details names more columns, which are exported with the chart, and shown for the point under the pointer.
	Details []string `json:"details,omitempty"`
	// Frontier joins the points that no other beats, with less x and more y.
	Frontier bool    `json:"frontier,omitempty"`
	Budget   *Budget `json:"budget,omitempty"`
	Mark     *Mark   `json:"mark,omitempty"`
}

// Budget is the part of a chart in which a point is acceptable.
type Budget struct {
	// MaxDrop is how far y may be below that of the first row.
	MaxDrop float64 `json:"max_drop"`
	// MaxX, if set, is the largest x.
	MaxX float64 `json:"max_x,omitempty"`
}

// Mark singles out the point of one row, with some words.
type Mark struct {
	Text string `json:"text"`
	Row  int    `json:"row,omitempty"`
	// Last, if set, names a column, and the row is the last whose number there is 1. So a mark can move as rows come.
	Last string `json:"last,omitempty"`
	// Y, if set, says which of the chart's columns has the point.
	Y string `json:"y,omitempty"`
}

// Spread says what the band around a mean covers.
type Spread string

// The spreads.
const (
	SpreadStd   Spread = "std"   // one sample standard deviation to each side
	SpreadRange Spread = "range" // from the lowest value to the highest
)

// ChartForm says how a chart's rows are drawn.
type ChartForm string

// The forms of chart.
const (
	// FormCurve is a line through the rows, or labelled points if the chart has a Label. If X is a text column, its
	// names stand along the axis.
	FormCurve ChartForm = ""
	// FormPoints is a point for each row.
	FormPoints ChartForm = "points"
	// FormBars is a bar for each row, named by the text column X.
	FormBars ChartForm = "bars"
	// FormHistogram takes X as the centres of bins of one width, and Y as their counts.
	FormHistogram ChartForm = "histogram"
)
