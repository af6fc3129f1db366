package queue

import (
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gorilla/websocket"

	"pith/backend/internal/server"
	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

func TestAStalledTabKeepsNobodyFromTheDevice(t *testing.T) {
	t.Parallel()
	c := newClass(t, Options{})
	text := "" // It prints more than the buffers of a socket hold, and then trains.
	for _, source := range append(slices.Repeat([]string{"print('x' * 2000000)"}, 8), above, lesson, "export(m, 'end.onnx')") {
		text += "```starlark\n" + source + "\n```\n\n"
	}
	c.must(os.WriteFile(c.config.Notebook, []byte(text), 0o666))
	s, err := server.New(server.Options{
		Folder: c.config.Workspace, Worker: c.config, Token: "token", Static: fstest.MapFS{"boot.js": {}},
		StartWorker: func(config worker.Config) (server.Worker, error) { return c.Start("stalled", config) },
	})
	c.must(err)
	web := httptest.NewServer(s)
	defer web.Close()
	defer s.Close()
	socket, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(web.URL, "http")+"/ws?notebook=n.pith.md&token=token", nil)
	c.must(err)
	defer socket.Close()
	c.must(socket.WriteJSON(protocol.Command{Action: protocol.ActionRunAll}))

	c.await("the stalled tab's run to end", func() bool {
		_, err := os.Stat(c.config.Workspace + "/end.onnx")
		return err == nil
	})
	c.notebook("other").begin(lesson+"\nevaluate(m, data).count").ends(false, "a stored result")
}
