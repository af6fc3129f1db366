package ranks

import (
	"strings"
	"testing"
)

func TestAHostIsNeverAnOptionOrACommand(t *testing.T) {
	for text, want := range map[string]Host{"node1": {"node1", 1}, "gpu-3.example.org:8": {"gpu-3.example.org", 8}, "192.0.2.7:2": {"192.0.2.7", 2}} {
		if got, err := ParseHost(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-x", "--mca", "a b", "a,b", "a;b", "$(b)", "`b`", "me@a", "+n0", "!a", "a\n", "a/b", "ü", ":", "a:", "a:0", "a:*", "a:1:1", "a:2000"} {
		if _, err := ParseHost(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestAPermitNamesTheFlagThatIsMissing(t *testing.T) {
	permit := Permit{{ThisMachine, 2}, {"a", 4}}
	if err := permit.Check([]Host{{ThisMachine, 2}, {"A", 4}}); err != nil {
		t.Error(err)
	}
	for want, host := range map[string]Host{"--allow-devices 3": {ThisMachine, 3}, "--allow-host a:5": {"a", 5}, "--allow-host b:1": {"b", 1}} {
		if err := permit.Check([]Host{{"a", 1}, host}); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%v: got %v", host, err)
		}
	}
}
