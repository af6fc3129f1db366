package app

import (
	"fmt"
	"math"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// runView is what the foot of a cell shows of its state.
type runView struct {
	status   protocol.Status
	stale    bool
	seconds  float64
	progress protocol.Progress
}

// runState is the foot of a cell: its progress, or how its last run ended.
func runState(state runView) app.UI {
	badge := func(tone, text string) app.UI { return app.Span().Class("badge", tone).Text(text) }
	var parts []app.UI
	switch state.status {
	case protocol.Queued:
		parts = append(parts, badge("", "Queued"))
	case protocol.Running:
		p := state.progress
		if p.Wait != (protocol.Wait{}) {
			parts = append(parts, badge("", "Waiting"), app.Span().Class("label").Text(waitLabel(p)))
			if p.Total > 0 {
				parts = append(parts, app.Progress().Aria("label", p.Label).Max(p.Total).Value(p.Done))
			}
			parts = append(parts, app.Span().Class("left").Text(waitText(p.Wait)))
			break
		}
		parts = append(parts, badge("running", "Running"))
		if p.Total > 0 {
			parts = append(parts, app.Span().Class("label").Text(p.Label),
				app.Progress().Aria("label", p.Label).Max(p.Total).Value(p.Done),
				app.Span().Class("left").Text(progressText(p)))
		}
	case protocol.Done:
		parts = append(parts, icon("check"), app.Span().Text(duration(state.seconds)))
	case protocol.Failed:
		parts = append(parts, badge("failed", "Failed"))
	case protocol.Interrupted:
		parts = append(parts, badge("", "Interrupted"), app.Span().Text("after "+duration(state.seconds)))
	}
	if state.stale {
		parts = append(parts, badge("stale", "Stale"), app.Span().Class("label").Text("This cell, or something that it uses, has changed since it ran."))
	}
	return app.Div().Class("run-state").Hidden(len(parts) == 0).Body(parts...)
}

func progressText(p protocol.Progress) string {
	text := fmt.Sprintf("%d%%", 100*p.Done/p.Total)
	if p.SecondsLeft >= 0 {
		text += " · " + wholeDuration(math.Ceil(p.SecondsLeft)) + " left"
	}
	return text
}

// waitLabel says what a cell waits for.
func waitLabel(p protocol.Progress) string {
	place := fmt.Sprintf("number %d in line for the device", p.Wait.Place)
	if p.Wait.Place == 1 {
		place = "next in line for the device"
	}
	switch {
	case p.Wait.Same && p.Wait.Place == 0:
		return "Another notebook is making the same call, and you will get its result"
	case p.Wait.Same:
		return "Another notebook is making the same call, and is " + place
	case p.Done > 0:
		return "Paused so that others get a turn, and " + place
	}
	return "You are " + place
}

func waitText(w protocol.Wait) string {
	if w.Place == 0 {
		return fmt.Sprintf("%d%%", w.Percent)
	}
	return "turn in about " + wholeDuration(float64(max(w.Seconds, 1)))
}

// duration writes the time that a run took.
func duration(seconds float64) string {
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.0f ms", max(1, seconds*1000))
	case seconds < 59.95:
		return fmt.Sprintf("%.1f s", seconds)
	}
	return wholeDuration(math.Round(seconds))
}

func wholeDuration(seconds float64) string {
	switch s := int64(seconds); {
	case s < 60:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	default:
		return fmt.Sprintf("%d h %d min", s/3600, s%3600/60)
	}
}
