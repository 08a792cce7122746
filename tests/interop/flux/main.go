// Answers each case on standard input as Flux's own libraries do.
package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/fluxcd/pkg/envsubst"
	"github.com/fluxcd/pkg/kustomize"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type testCase struct {
	Text          *string
	Variables     map[string]string
	Values        map[string]any
	ValuesFrom    []meta.ValuesReference
	Data          map[string]string
	Root          string
	Folder        string
	Kustomization map[string]any
}

// A cluster in which every ConfigMap has the same data.
type cluster struct {
	client.Client
	data map[string]string
}

func (c cluster) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.ConfigMap).Data = c.data
	return nil
}

func build(c testCase) (any, error) {
	kustomization := unstructured.Unstructured{Object: c.Kustomization}
	if _, err := kustomize.NewGenerator(c.Root, kustomization).WriteFile(c.Folder); err != nil {
		return nil, err
	}
	built, err := kustomize.SecureBuild(c.Root, c.Folder, false)
	if err != nil {
		return nil, err
	}
	objects := []any{}
	for _, resource := range built.Resources() {
		if _, err := kustomize.SubstituteVariables(context.Background(), cluster{data: c.Data}, kustomization, resource); err != nil {
			return nil, err
		}
		object, err := resource.Map()
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func answer(c testCase) (any, error) {
	if c.Text != nil {
		return envsubst.Eval(*c.Text, func(name string) (string, bool) { return c.Variables[name], true })
	}
	if c.Kustomization != nil {
		return build(c)
	}
	return chartutil.ChartValuesFromReferences(context.Background(), logr.Discard(), cluster{data: c.Data}, "a", c.Values, c.ValuesFrom...)
}

// A refusal is null, and so is a panic, which some malformed variables cause.
func answerOrNull(c testCase) (result any) {
	defer func() { _ = recover() }()
	if value, err := answer(c); err == nil {
		return value
	}
	return nil
}

func main() {
	var cases []testCase
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		panic(err)
	}
	results := []any{}
	for _, c := range cases {
		results = append(results, answerOrNull(c))
	}
	if err := json.NewEncoder(os.Stdout).Encode(results); err != nil {
		panic(err)
	}
}
