package browsertest

import (
	"fmt"
	"testing"
)

// graphSelects waits until the first graph's details are those of a layer, whose row is in view below the headings.
func (p *tab) graphSelects(layer string) {
	p.Helper()
	p.await(`texts(".graph-card dt")[0] === %q && [all(".graph-highlights .selected")[0].getBoundingClientRect()].every((band) =>
		Math.abs(band.top - all(".graph-name bdi").find((e) => e.textContent === %[1]q).closest(".graph-row").getBoundingClientRect().top) < 1 &&
		band.top >= all(".graph-head")[0].getBoundingClientRect().bottom - 1 && band.bottom <= all(".graph-scroll")[0].getBoundingClientRect().bottom + 1)`, layer)
}

func graphMeasure(name string) string {
	return fmt.Sprintf(`all(".graph-measure").find((e) => e.textContent.startsWith(%q))`, name)
}

func TestAModelsGraph(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells(`build_model("resnet20", synthetic_data((3, 32, 32), 10, 10))`)).address)
	p.press("Run all")
	p.await(`all("[data-row]").length === 34 && texts(".graph-measure b")[0] === "40.8 M" && all("table").length === 0`)

	p.click(`all(".graph-name bdi")[4]`)
	p.graphSelects("layer1.0.add")
	p.await(`/Reads conv1, layer1.0.conv2/.test(text(".graph-card"))`)
	p.click(graphMeasure("Weights"))
	p.await(`text(".graph-head .graph-bar") === "Share of weights" && %s.ariaPressed === "true"`, graphMeasure("Weights"))
	p.press("Largest")
	p.graphSelects("layer3.0.conv2")
	p.press("Largest")
	p.graphSelects("layer3.1.conv1")
	p.click(`all(".graph-overview")[0]`) // in its middle, between two bars
	p.await(`/^layer2\.1\.(conv2|add)$/.test(texts(".graph-card dt")[0])`)
	p.screenshot("graph")
	p.checkLabels()

	for _, step := range [][2]string{
		{"End", "fc"}, {"ArrowUp", "flatten"}, {"Home", "input"}, {"ArrowDown", "conv1"}, {"PageDown", "layer2.0.downsample.0"},
		{"ArrowRight", "layer2.0.add"}, {"ArrowUp", "layer2.0.downsample.0"}, {"ArrowLeft", "layer1.2.add"},
	} {
		p.keys(step[0])
		p.graphSelects(step[1])
	}
	p.keys("Escape")
	p.await(`/Select a layer/.test(text(".graph-details"))`)
	p.keys("Shift-Tab", "Space")
	p.await(`all("table").length === 1 && all("[data-row]").length === 0`)
	p.click(`all(".graph-switch")[0]`)
	p.await(`all("table").length === 0`)
	p.keys("Shift-Tab", "Shift-Tab")
	p.write("downs")
	p.graphSelects("layer2.0.downsample.0")
	p.keys("Enter")
	p.graphSelects("layer3.0.downsample.0")
	p.await(`text(".graph-find span") === "2 of 2"`)
	p.keys("Shift-Tab", "Enter", "Tab", "Tab", "Enter")
	p.await(`text(".graph-head .graph-bar") === "Share of activations"`)
	p.graphSelects("conv1")
}

func TestViewsInsideAModel(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells(`data = load_data("fashion-mini").sample(train=20, val=20)
def net(x):
    x = nn.relu(nn.batch_norm(nn.conv(x, 8, 3, name="<img src=x>")))
    return nn.dense(nn.global_pool(nn.conv(x, 8, 3)), 10)
base = build_model(net, data)
int8 = quantize(sparsify(prune(base, ratio=0.5, scope="layer", method="conv_all")), data, method="minmax")
diff(base, int8, time=True)`, `histograms(int8, data, limit=1)`, "show(filters(int8))\nshow(feature_maps(int8, data))\nmasks(int8)")).address)
	p.press("Run all")
	p.await(`all(".block.failed").length > 0 || cell(2).matches(".done")`)
	if failure := value[string](p, `text(".output.error")`); failure != "" {
		t.Fatal(failure)
	}
	p.await(`text(".graph-head .graph-chosen") === "Time" && texts(".graph-shape")[2] === "8 → 4×28×28" && texts(".graph-format")[2] === "fp32 → int8"`)
	p.click(`all(".graph-name bdi")[1]`)
	p.graphSelects("<img src=x>")
	p.await(`text(".graph-op .folded") === "bn|relu" && /folded/.test(text(".graph-card"))`)
	p.screenshot("diff")
	p.await(`/<img src=x> output, .*%% clipped/.test(cell(1).textContent) && cell(1).querySelectorAll("svg").length >= 2`)
	p.await(`[...cell(2).querySelectorAll("img")].length === 4 + 4 + 2`)
	p.checkLabels()
}
