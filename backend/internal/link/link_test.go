package link

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// TestMain makes the test binary its own child.
func TestMain(m *testing.M) {
	if os.Getenv(startedVariable) == "" {
		os.Exit(m.Run())
	}
	switch os.Args[1] {
	case "other-build":
		Build = "another"
	case "fail-early":
		fmt.Println("no device here")
		os.Exit(3)
	}
	parent, err := Parent()
	if err != nil {
		os.Exit(1)
	}
	for {
		var word string
		if parent.Receive(&word) != nil {
			os.Exit(0)
		}
		if word == "panic" {
			panic("asked to")
		}
		fmt.Println("noise on standard output")
		if parent.Send(strings.ToUpper(word)) != nil {
			os.Exit(1)
		}
	}
}

func TestChildAnswersAndExitsWhenTheLinkCloses(t *testing.T) {
	child, err := Start(os.Args[0], "echo")
	if err != nil {
		t.Fatal(err)
	}
	var answer string
	if err := child.Send("pith"); err != nil {
		t.Fatal(err)
	}
	if err := child.Receive(&answer); err != nil || answer != "PITH" {
		t.Fatalf("got %q, %v", answer, err)
	}
	child.Close()
	if child.exit != nil {
		t.Errorf("the child did not exit by itself: %v", child.exit)
	}
}

func TestStartNamesTheCause(t *testing.T) {
	for mode, want := range map[string]string{"other-build": "is build another", "fail-early": "(exit status 3): no device here"} {
		if _, err := Start(os.Args[0], mode); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", mode, err, want)
		}
	}
}

func TestCauseQuotesAPanic(t *testing.T) {
	child, err := Start(os.Args[0], "echo")
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Send("panic"); err != nil {
		t.Fatal(err)
	}
	if child.Receive(new(string)) == nil {
		t.Fatal("a dead child answered")
	}
	if err := child.Cause(); !strings.Contains(err.Error(), "panic: asked to") {
		t.Errorf("got %v", err)
	}
}

func TestParentRefusesUseByHand(t *testing.T) {
	if _, err := Parent(); err == nil {
		t.Error("Parent succeeded without a parent")
	}
}
