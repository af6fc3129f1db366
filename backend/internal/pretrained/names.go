package pretrained

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"pith/backend/internal/model"
)

var (
	transformersBlock = regexp.MustCompile(`^resnet\.encoder\.stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut)\.(convolution|normalization)\.`)
	transformersEnds  = strings.NewReplacer(
		"resnet.embedder.embedder.convolution.", "conv1.", "resnet.embedder.embedder.normalization.", "bn1.", "classifier.1.", "fc.")
	// timm's VGG has its hidden dense layers as convolutions.
	timmVGG = strings.NewReplacer("pre_logits.fc1.", "classifier.0.", "pre_logits.fc2.", "classifier.3.", "head.fc.", "classifier.6.")
)

// rename gives tensors torchvision's names and shapes, which timm's mostly have already.
func (c config) rename(tensors map[string]*model.Tensor) map[string]*model.Tensor {
	renamed := map[string]*model.Tensor{}
	for name, t := range tensors {
		switch block := transformersBlock.FindStringSubmatch(name); {
		case block != nil:
			next := func(digit string) string { return string(digit[0] + 1) }
			part := map[string]string{"convolution": "downsample.0", "normalization": "downsample.1"}[block[4]]
			if block[3] != "" {
				part = map[string]string{"convolution": "conv", "normalization": "bn"}[block[4]] + next(block[3])
			}
			name = fmt.Sprintf("layer%s.%s.%s.%s", next(block[1]), block[2], part, name[len(block[0]):])
		case c.ModelType == "resnet":
			name = transformersEnds.Replace(name)
		case c.Architecture == "vgg16_bn":
			if strings.HasPrefix(name, "pre_logits.") && len(t.Shape) == 4 {
				t.Shape = []int{t.Shape[0], t.Shape[1] * t.Shape[2] * t.Shape[3]}
			}
			name = timmVGG.Replace(name)
		case c.Architecture == "mobilenetv2_100":
			name = fromTimmMobileNet(name)
		}
		renamed[name] = t
	}
	return renamed
}

var (
	timmMobileBlock = regexp.MustCompile(`^blocks\.([0-6])\.([0-3])\.(\w+)\.`)
	timmMobileEnds  = map[string]string{
		"conv_stem": "features.0.0", "bn1": "features.0.1", "conv_head": "features.18.0", "bn2": "features.18.1", "classifier": "classifier.1",
	}
	// The first block has no expansion.
	timmFirstBlock = map[string]string{"conv_dw": "0.0", "bn1": "0.1", "conv_pw": "1", "bn2": "2"}
	timmLaterBlock = map[string]string{"conv_pw": "0.0", "bn1": "0.1", "conv_dw": "1.0", "bn2": "1.1", "conv_pwl": "2", "bn3": "3"}
)

// fromTimmMobileNet renames a tensor of MobileNetV2. timm counts its blocks within their stages, and torchvision straight through.
func fromTimmMobileNet(name string) string {
	block := timmMobileBlock.FindStringSubmatch(name)
	if block == nil {
		layer, _, _ := strings.Cut(name, ".")
		return cmp.Or(timmMobileEnds[layer], layer) + name[len(layer):]
	}
	stage, parts := block[1][0]-'0', timmLaterBlock
	if stage == 0 {
		parts = timmFirstBlock
	}
	number := []byte{1, 2, 4, 7, 11, 14, 17}[stage] + block[2][0] - '0'
	return fmt.Sprintf("features.%d.conv.%s.%s", number, cmp.Or(parts[block[3]], block[3]), name[len(block[0]):])
}
