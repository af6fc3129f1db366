package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheManualAndTheProgramHaveTheSameFlags(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{"--help", "--version"} // Cobra adds these only when it runs.
	for _, command := range rootCommand().Commands() {
		if !strings.Contains(string(manual), "\n| `pith "+command.Name()) {
			t.Errorf("docs/commands.md has no row for pith %s", command.Name())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
	}
	described := regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(string(manual), -1)
	for _, flag := range flags {
		if !slices.Contains(described, flag) {
			t.Errorf("docs/commands.md lacks %s", flag)
		}
	}
	for _, flag := range described {
		if !slices.Contains(flags, flag) {
			t.Errorf("docs/commands.md has %s, which no command takes", flag)
		}
	}
}
