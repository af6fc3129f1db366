package zoo

import (
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// A body adds every layer before the head. The widths are not yet scaled by the multiplier.
type body func(b *builder, widths []int) Value

type architecture struct {
	name string
	// side is the size of the images that it was designed for.
	side   int
	widths []int
	body   body
	// head names the last layer, which is dense.
	head string
	family
}

// family is what the architectures from one source share.
type family struct {
	conv, dense Initializer
	// epsilon is that of the batch norms.
	epsilon float32
}

var (
	torchFamily     = family{torchUniform, torchUniform, 1e-5}
	resnetFamily    = family{heNormalOut, torchUniform, 1e-5}
	vggFamily       = family{heNormalOut, Normal(0.01), 1e-5}
	paddleFamily    = family{heNormal, torchUniform, 1e-5}
	googLeNetFamily = family{Normal(0.01), Normal(0.01).withTorchBias(), 1e-3}
	inceptionFamily = family{Normal(0.1), Normal(0.1).withTorchBias(), 1e-3}
	// Dubhe's own dense layers start at a deviation of 0.1, from which wide ones diverge at the usual learning rates.
	dubheFamily = family{heNormalOut, torchUniform, dubheEpsilon}

	smallWidths = []int{16, 32, 64}
	largeWidths = []int{64, 128, 256, 512}
	vggWidths   = []int{64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512}

	ungrouped, grouped = bottleneck(1, 64), bottleneck(32, 4)
)

var architectures = []architecture{
	{"lenet", 28, []int{6, 16, 120, 84}, lenet, "fc3", torchFamily},
	{"alexnet", 224, []int{64, 192, 384, 256, 256, 4096, 4096}, alexnet, "classifier.6", torchFamily},
	{"vgg16_bn", 224, slices.Concat(vggWidths, []int{4096, 4096}), vgg16, "classifier.6", vggFamily},

	{"resnet20", 32, smallWidths, resnet(smallStem, basicBlock, 3, 3, 3), "fc", torchFamily},
	{"resnet32", 32, smallWidths, resnet(smallStem, basicBlock, 5, 5, 5), "fc", torchFamily},
	{"resnet56", 32, smallWidths, resnet(smallStem, basicBlock, 9, 9, 9), "fc", torchFamily},
	{"resnet18", 224, largeWidths, resnet(largeStem, basicBlock, 2, 2, 2, 2), "fc", resnetFamily},
	{"resnet34", 224, largeWidths, resnet(largeStem, basicBlock, depths50...), "fc", resnetFamily},
	{"resnet50", 224, largeWidths, resnet(largeStem, ungrouped, depths50...), "fc", resnetFamily},
	{"resnet101", 224, largeWidths, resnet(largeStem, ungrouped, 3, 4, 23, 3), "fc", resnetFamily},
	{"resnet152", 224, largeWidths, resnet(largeStem, ungrouped, 3, 8, 36, 3), "fc", resnetFamily},
	{"se_resnet50", 224, largeWidths, mindSporeSEResNet, "fc", family{leCunTruncated, Normal(0.01), 1e-4}},
	{"seresnet50", 224, largeWidths, resnet(largeStem, excited(ungrouped), depths50...), "fc", resnetFamily},
	{"resnext50_32x4d", 224, largeWidths, resnet(largeStem, grouped, depths50...), "fc", resnetFamily},
	{"se_resnext50_32x4d", 224, largeWidths, withDropout(0.5, resnet(largeStem, excited(grouped), depths50...)), "fc", resnetFamily},

	{"googlenet", 224, nil, withDropout(0.2, googLeNet), "fc", googLeNetFamily},
	{"inception_v3", 299, nil, withDropout(0.5, inceptionV3), "fc", inceptionFamily},

	{"mobilenet_v1", 224, []int{32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024}, mobileNetV1, "fc", paddleFamily},
	{"mobilenet_v2", 224, []int{32, 16, 24, 32, 64, 96, 160, 320, 1280}, mobileNetV2, "classifier.1", vggFamily},
	{"lightnasnet", 224, []int{32, 16, 24, 40, 80, 96, 192, 320, 1280}, lightNASNet, "fc", paddleFamily},

	{"dubhe_lenet", 32, []int{6, 16, 120, 84},
		dubheStack(valid(2, 2), stage{valid(5, 1), true}, stage{valid(5, 1), true}), "dense2", dubheFamily},
	{"dubhe_alexnet", 32, []int{96, 256, 384, 384, 256, 4096, 4096},
		dubheStack(valid(3, 2), alexnetStages(valid(11, 1), same(5, 1))...), "dense2", dubheFamily},
	{"dubhe_alexnet_simple", 32, []int{24, 96, 192, 192, 96, 1024, 1024},
		dubheStack(valid(3, 2), alexnetStages(valid(3, 1), same(3, 1))...), "dense2", dubheFamily},
	{"dubhe_vgg", 32, slices.Concat(vggWidths, []int{512, 128}), dubheStack(valid(2, 2), vggStages()...), "dense2", dubheFamily},
	{"dubhe_resnet", 224, dubheResNetWidths(), dubheResNet, "dense0", family{leCunTruncated, xavierUniform, dubheEpsilon}},
	{"dnn_2", 32, []int{128}, dubheStack(model.Window{}), "dense1", dubheFamily},
	{"dnn_4", 32, []int{4096, 256, 128}, dubheStack(model.Window{}), "dense3", dubheFamily},
}

// Names lists the architectures.
func Names() []string {
	names := make([]string, len(architectures))
	for i, a := range architectures {
		names[i] = a.name
	}
	return names
}

func find(name string) (architecture, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return architecture{}, fmt.Errorf("no model is named %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	return architectures[i], nil
}
