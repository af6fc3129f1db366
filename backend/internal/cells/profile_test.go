package cells

import "testing"

func TestProfileAccountsForEveryLayerAndMAC(t *testing.T) {
	b := newBook(t)
	b.run(`
def net(x):
    return nn.dense(nn.global_pool(nn.relu(nn.batch_norm(nn.conv(nn.relu(nn.conv(x, 8, 3)), 16, 3)))), 10)
small = build_model(net, data)
convs = [l for l in small.layers if l["kind"] == "conv"]
forward, training = profile(small, batch=2), profile(small, batch=2, mode="train")
def macs(t):
    return [r["macs"] // l["macs"] for l in convs for r in t if r["layer"] == l["name"]]`)
	b.gives(map[string]string{
		// Training adds the gradient of the filters, and that of the input for all but the first layer.
		`macs(forward), macs(training)`:                                              "[2, 2] [4, 6]",
		`training["layer"][0], training["layer"][-1], "(loss)" in training["layer"]`: "(input) (update) True",
		`round(sum(training["share"])), min(training["floor_ms"]) > 0`:               "100 True",
		`profile(small, batch=2, by="step")["op"] == program(small, batch=2)["op"]`:  "True",
	})
}
