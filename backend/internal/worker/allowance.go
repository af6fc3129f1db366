package worker

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"pith/internal/readable"
)

// Allowance is what one person's workers may use. Zero is no limit.
type Allowance struct {
	// Memory is in bytes, over all of the person's workers in a Pool.
	Memory int64
	// RunTime is for one run of one cell, without the time that it waits for others.
	RunTime time.Duration
	// Idle is how long a worker lives without a cell to run.
	Idle time.Duration
}

// StudentAllowance has room for a search by compress with its usual minutes, on a data set of CIFAR's size.
var StudentAllowance = Allowance{Memory: 2e9, RunTime: 15 * time.Minute, Idle: 10 * time.Minute}

// The errors of Run wrap these, when a cell has passed a limit.
var (
	ErrMemory  = errors.New("out of memory")
	ErrRunTime = errors.New("out of time")
)

const lessMemory = "use less data, a smaller batch, or shorter strings and lists"

func (a Allowance) pastMemory() error {
	return fmt.Errorf("%w: your notebooks together may use %s, so this cell was stopped; %s", ErrMemory, readable.Size(a.Memory), lessMemory)
}

func (a Allowance) pastRunTime() error {
	return fmt.Errorf("%w: a cell may run for %s, not counting its waits; look for a loop that never ends, "+
		"or run the cell again to let a training continue", ErrRunTime, durationFlag{&a.RunTime})
}

// Flags registers the flags that set the limits. Their defaults are a's values.
func (a *Allowance) Flags(flags *pflag.FlagSet) {
	flags.Var(SizeFlag(&a.Memory), "student-memory", "the `SIZE` of memory that a student's notebooks may use together, or 0 for no limit")
	flags.Var(durationFlag{&a.RunTime}, "student-time", "the `TIME` for which a student's cell may run, without its waits, or 0 for no limit")
	flags.Var(durationFlag{&a.Idle}, "student-idle", "the `TIME` after which an unused notebook gives its memory back, or 0 for never")
}

// SizeFlag returns a flag that sets a number of bytes, from text such as 500MB or 1.5GiB.
func SizeFlag(bytes *int64) pflag.Value { return sizeFlag{bytes} }

type sizeFlag struct{ bytes *int64 }

var sizeForm = regexp.MustCompile(`^([0-9.]+) ?([KMGT])(I?)B?$`)

func (f sizeFlag) Set(text string) error {
	if text == "0" {
		*f.bytes = 0
		return nil
	}
	wrong := errors.New("give a size such as 500MB or 2GB, or 0")
	parts := sizeForm.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return wrong
	}
	step := 1000.0
	if parts[3] != "" {
		step = 1024
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	bytes := math.Ceil(number * math.Pow(step, float64(1+strings.Index("KMGT", parts[2]))))
	if err != nil || bytes > 1<<60 {
		return wrong
	}
	*f.bytes = int64(bytes)
	return nil
}

func (f sizeFlag) String() string {
	if *f.bytes == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(readable.Size(*f.bytes))
}

func (sizeFlag) Type() string { return "size" }

// durationFlag differs from pflag's own in refusing a negative time, and in writing 15m for 15m0s.
type durationFlag struct{ time *time.Duration }

func (f durationFlag) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("give a time such as 90s, 15m or 2h, or 0")
	}
	*f.time = d
	return nil
}

func (f durationFlag) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(f.time.String())
}

func (durationFlag) Type() string { return "time" }
