package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func (b *bench) ownMeter() *meter {
	return b.server.meterOf(httptest.NewRequest(http.MethodGet, "/", nil))
}

// expectRefusal reads until the server names a limit.
func (c *client) expectRefusal(words string) {
	c.Helper()
	c.must(c.socket.SetReadDeadline(time.Now().Add(patience)))
	for {
		var m protocol.Message
		c.must(c.socket.ReadJSON(&m))
		if c.Receive(m); strings.Contains(m.Refusal, "limit of "+words) {
			return
		}
	}
}

func TestRequestsAreMeteredByToken(t *testing.T) {
	b := newBench(t, "a")
	b.ownMeter().requests = rate.NewLimiter(0, 1)
	for range 3 { // Strangers use up nothing.
		b.request(http.MethodGet, "/", "")
		b.request(http.MethodGet, healthPath, "")
	}
	if status, _ := b.get("/"); status != http.StatusOK {
		t.Errorf("the first request gets %d", status)
	}
	if status, body := b.get("/"); status != http.StatusTooManyRequests || !strings.Contains(body, "limit of 500 requests a second") {
		t.Errorf("the second gets %d, %s", status, body)
	}
}

func TestASocketPastTheLimitIsToldWhy(t *testing.T) {
	b := newBench(t, "a")
	b.ownMeter().connections.Add(limit.Connections - 1)
	first := b.dial()
	socket, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(b.web.URL, "http")+"/ws?notebook=a.pith.md&token="+url.QueryEscape(testToken), nil)
	b.must(err)
	defer socket.Close()
	(&client{bench: b, socket: socket}).expectRefusal("1,000 connections")
	first.set(0, "b")
	first.expectSave(protocol.Saved)
}

func TestMessagesPastTheRateAreLateAndNotLost(t *testing.T) {
	b := newBench(t, "")
	m := b.ownMeter()
	m.messages = rate.NewLimiter(200, 1)
	c := b.dial()
	for i := range 100 {
		m.messages.Reserve() // as another tab would
		c.set(0, strings.Repeat("x", i+1))
	}
	c.expectRefusal("2,000 messages a second")
	c.expectSave(protocol.Saved)
	b.expectFile(strings.Repeat("x", 100))
}

func TestALongMessageIsRefusedUnread(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	const finalText, maskedAndLong = 0x81, 0xff
	header := append(binary.BigEndian.AppendUint64([]byte{finalText, maskedAndLong}, limit.MessageBytes+1), 0, 0, 0, 0)
	limittest.Refused(t, "message too big", 1<<20, func() error {
		_, err := c.socket.NetConn().Write(header)
		for err == nil {
			_, _, err = c.socket.ReadMessage()
		}
		return err
	})
}

func TestRefusedCommandsLeaveTheSocketAndTheNotebook(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	c.send(protocol.Command{Action: protocol.ActionSetParam, Name: "a", Value: strings.Repeat("x", limit.ParamBytes+1)})
	c.expectRefusal("64 KiB")
	c.send(protocol.Command{Action: protocol.ActionEdit, Change: notebook.Rewrite(c.id(0), "", strings.Repeat("\n", 2*limit.NotebookLines+1))})
	c.expectRefusal("200,000 lines")
	for i := range limit.Params + 1 {
		c.send(protocol.Command{Action: protocol.ActionSetParam, Name: strconv.Itoa(i)})
	}
	c.expectRefusal("1,000 changed parameters")
	c.set(0, "ab")
	c.expectSave(protocol.Saved)
	b.expectFile("ab")
}

func TestLargeBodiesAreRefusedUnread(t *testing.T) {
	b := newBench(t, "a")
	for path, words := range map[string]string{"/": "limit of 1 MiB", "/upload?name=a.zip": "250.0 GB", "/upload?name=a.md": "limit for .md"} {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost"+path, strings.NewReader("name=a")), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+testToken)
		r.ContentLength = limit.UploadBytes + 1
		if took := limittest.Allocated(func() { b.server.ServeHTTP(w, r) }); took > 1<<20 || w.Code != http.StatusRequestEntityTooLarge || !strings.Contains(w.Body.String(), words) {
			t.Errorf("%s took %d bytes, and gives %d, %s", path, took, w.Code, w.Body)
		}
	}
}

// The server reads the start of notebooks, and the frames of uploaded models, itself.
func FuzzUploadsAndBlurbs(f *testing.F) {
	const onnx, header = "\x08\x07\x3a\x01a\x42\x00", `{"__metadata__":{"pith.format":"1"},"a":{"data_offsets":[0,1]}}`
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(onnx))
	w.Close()
	f.Add([]byte(onnx))
	f.Add(packed.Bytes())
	f.Add(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"x"...))
	f.Add([]byte("---\npith: 1\n---\n# A *b* &amp;\n\nOne\\. Two.\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		u := &upload{draft: filepath.Join(t.TempDir(), "file")}
		if err := os.WriteFile(u.draft, content, 0o666); err != nil {
			t.Fatal(err)
		}
		var b blurb
		took := limittest.Allocated(func() {
			_, _ = acceptONNX(u), acceptSafetensors(u)
			b = readBlurb(fstest.MapFS{"a": {Data: content}}, "a")
		})
		if took > 16<<20+100*int64(len(content)) || !utf8.ValidString(b.Title+b.Summary) || strings.Contains(b.Title+b.Summary, "\n") {
			t.Errorf("it took %d bytes, and has the blurb %q", took, b)
		}
	})
}
