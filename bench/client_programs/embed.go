package main

import (
	"fmt"
	"os"
	"time"

	ort "github.com/yalue/onnxruntime_go"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	ort.SetSharedLibraryPath(os.Getenv("ORT_DYLIB_PATH"))
	check(ort.InitializeEnvironment())
	names := []string{"input_ids", "attention_mask", "token_type_ids"}
	session, err := ort.NewDynamicAdvancedSession(os.Args[1], names, []string{"last_hidden_state"}, nil)
	check(err)
	var inputs []ort.Value
	for column := range names {
		tensor, err := ort.NewEmptyTensor[int64](ort.NewShape(1, 16))
		check(err)
		for at := range tensor.GetData() {
			tensor.GetData()[at] = []int64{2000 + int64(at), 1, 0}[column]
		}
		inputs = append(inputs, tensor)
	}
	outputs := []ort.Value{nil}
	check(session.Run(inputs, outputs))
	start := time.Now()
	for left := 200; left > 0; left-- {
		check(session.Run(inputs, outputs))
	}
	fmt.Println(time.Since(start).Seconds() / 200)
	for _, number := range outputs[0].(*ort.Tensor[float32]).GetData()[:16] {
		fmt.Println(number)
	}
}
