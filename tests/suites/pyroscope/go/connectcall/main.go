// Usage: connectcall URL PASSWORD PROCEDURE < request.json
// Makes one call with the client library and the messages that Grafana uses, once in protobuf and
// once in JSON. Both replies must decode with no unknown field and be equal. Prints the reply, or
// the error's code and message, as JSON.
package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"connectrpc.com/connect"
	_ "github.com/grafana/pyroscope/api/gen/proto/go/capabilities/v1"
	_ "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	_ "github.com/grafana/pyroscope/api/gen/proto/go/querier/v1"
	_ "github.com/grafana/pyroscope/api/gen/proto/go/settings/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Connect's own JSON codec skips unknown names, which would hide a misspelt one.
type strictJSON struct{}

func (strictJSON) Name() string                  { return "json" }
func (strictJSON) Marshal(m any) ([]byte, error) { return protojson.Marshal(m.(proto.Message)) }
func (strictJSON) Unmarshal(data []byte, m any) error {
	return protojson.Unmarshal(data, m.(proto.Message))
}

func call(method protoreflect.MethodDescriptor, body *dynamicpb.Message, option connect.ClientOption) (proto.Message, *connect.Error) {
	initialize := func(_ connect.Spec, reply any) error {
		*reply.(*dynamicpb.Message) = *dynamicpb.NewMessage(method.Output())
		return nil
	}
	client := connect.NewClient[dynamicpb.Message, dynamicpb.Message](http.DefaultClient,
		os.Args[1]+"/"+os.Args[3], option, connect.WithResponseInitializer(initialize))
	request := connect.NewRequest(body)
	request.Header().Set("Authorization",
		"Basic "+base64.StdEncoding.EncodeToString([]byte("anyone:"+os.Args[2])))
	response, err := client.CallUnary(context.Background(), request)
	if err == nil {
		return response.Msg, nil
	}
	var refusal *connect.Error
	if !errors.As(err, &refusal) || !connect.IsWireError(err) {
		log.Fatalf("not an error in Connect's form: %v", err)
	}
	return nil, refusal
}

func main() {
	name := protoreflect.FullName(strings.ReplaceAll(os.Args[3], "/", "."))
	method := must(protoregistry.GlobalFiles.FindDescriptorByName(name)).(protoreflect.MethodDescriptor)
	body := dynamicpb.NewMessage(method.Input())
	if err := protojson.Unmarshal(must(io.ReadAll(os.Stdin)), body); err != nil {
		log.Fatal(err)
	}

	binary, binaryRefusal := call(method, body, connect.WithSendGzip())
	text, textRefusal := call(method, body, connect.WithCodec(strictJSON{}))
	// Equal also compares unknown fields, which only the binary reply can have.
	if fmt.Sprint(binaryRefusal) != fmt.Sprint(textRefusal) || !proto.Equal(binary, text) {
		log.Fatalf("the encodings disagree:\nprotobuf: %v %v\nJSON: %v %v", binary, binaryRefusal, text, textRefusal)
	}
	if binaryRefusal != nil {
		refusal := map[string]string{"code": binaryRefusal.Code().String(), "message": binaryRefusal.Message()}
		fmt.Println(string(must(json.Marshal(refusal))))
		return
	}
	fmt.Println(string(must(protojson.Marshal(binary))))
}
