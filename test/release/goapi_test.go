package release

import (
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/keelmq/keelmq/"

// growing are the generated interfaces that gain methods with each new route.
var growing = []string{"client/api.ClientInterface", "client/api.ClientWithResponsesInterface"}

// goAPI lists what the packages that another module can import export.
func goAPI(t *testing.T) (facts []string) {
	for _, pkg := range publicPackages(t) {
		l := listing{pkg: pkg, aliases: map[types.Type]string{}}
		var exported []types.Object
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				exported = append(exported, object)
				if alias, ok := object.Type().(*types.Alias); ok && alias.Obj() == object && isInternal(types.Unalias(alias)) {
					l.aliases[types.Unalias(alias)] = name
				}
			}
		}
		for _, object := range exported {
			l.object(object)
		}
		facts = append(facts, l.facts...)
	}
	return facts
}

func publicPackages(t *testing.T) (public []*types.Package) {
	exports := map[string]string{}
	var paths []string
	for path := range strings.FieldsSeq(run(t, "go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, module+"...")) {
		if !isInternalPath(path) {
			paths = append(paths, path)
		}
	}
	listed := run(t, "go", append([]string{"list", "-deps", "-export", "-json=ImportPath,Dir,Export"}, paths...)...)
	for d := json.NewDecoder(strings.NewReader(listed)); d.More(); {
		var p struct{ ImportPath, Dir, Export string }
		must(t, d.Decode(&p))
		if exports[p.ImportPath] = p.Export; strings.HasPrefix(p.ImportPath, module) {
			_, err := os.ReadDir(p.Dir) // so that an edit there voids this test's cached result
			must(t, err)
		}
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := from.Import(path)
		must(t, err)
		public = append(public, pkg)
	}
	return public
}

func isInternalPath(path string) bool { return strings.Contains(path+"/", "/internal/") }

func isInternal(t types.Type) bool {
	named, ok := t.(*types.Named)
	return ok && named.Obj().Pkg() != nil && isInternalPath(named.Obj().Pkg().Path())
}

// listing is the facts of one package.
//
// It spells types itself, because go/types may change its spelling with any Go
// version, and includes what callers cannot see, such as parameter names.
type listing struct {
	pkg     *types.Package
	aliases map[types.Type]string // the public names of internal types
	facts   []string
}

func (l *listing) path() string { return strings.TrimPrefix(l.pkg.Path(), module) }

func (l *listing) add(format string, args ...any) {
	l.facts = append(l.facts, l.path()+": "+fmt.Sprintf(format, args...))
}

func (l *listing) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", o.Name(), l.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", o.Name(), l.spell(o.Type()))
	case *types.Func:
		l.add("func %s%s", o.Name(), l.signature(o.Signature()))
	case *types.TypeName:
		if alias, ok := o.Type().(*types.Alias); ok && !isInternal(types.Unalias(alias)) {
			l.add("type %s%s = %s", o.Name(), l.typeParams(alias.TypeParams()), l.spell(alias.Rhs()))
		} else if named, ok := types.Unalias(o.Type()).(*types.Named); ok {
			l.namedType(o.Name(), named)
		}
	}
}

func (l *listing) namedType(name string, t *types.Named) {
	head := "type " + name + l.typeParams(t.TypeParams())
	switch u := t.Underlying().(type) {
	case *types.Struct:
		l.add("%s struct", head)
		for field := range u.Fields() {
			if field.Exported() {
				l.add("%s field %s %s", head, field.Name(), l.spell(field.Type()))
			}
			if field.Exported() && field.Embedded() {
				l.add("%s embeds %s", head, field.Name())
			}
		}
	case *types.Interface:
		l.add("%s interface", head)
		if !slices.Contains(growing, l.path()+"."+name) {
			l.add("%s is exactly %s", head, l.spell(u)) // one more method would break its implementations
		}
	default:
		l.add("%s %s", head, l.spell(u))
	}
	for _, receiver := range []struct {
		star string
		t    types.Type
	}{{"", t}, {"*", types.NewPointer(t)}} {
		for method := range types.NewMethodSet(receiver.t).Methods() {
			if m := method.Obj(); m.Exported() {
				l.add("%s method (%s%s) %s%s", head, receiver.star, name, m.Name(), l.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

func (l *listing) spell(typ types.Type) string {
	switch t := typ.(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // uint8 for byte
	case *types.Alias:
		if pkg := t.Obj().Pkg(); pkg != nil && !strings.HasPrefix(pkg.Path(), module) {
			return l.name(t.Obj(), t.TypeArgs()) // another module may move a type and leave an alias
		}
		return l.spell(t.Rhs())
	case *types.Named:
		if name, ok := l.aliases[t]; ok {
			return name
		}
		return l.name(t.Obj(), t.TypeArgs())
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Struct:
		return "struct{" + join(t.Fields(), "; ", func(f *types.Var) string { return f.Name() + " " + l.spell(f.Type()) }) + "}"
	case *types.Interface:
		if t.Empty() {
			return "any"
		} else if !t.IsMethodSet() {
			return "interface{" + join(t.EmbeddedTypes(), "; ", l.spell) + l.methods(t) + "}"
		}
		return "interface{" + l.methods(t) + "}"
	default:
		return typ.String() // a union in a constraint
	}
}

func (l *listing) methods(t *types.Interface) string {
	return join(t.Methods(), "; ", func(m *types.Func) string { return m.Name() + l.signature(m.Signature()) })
}

func (l *listing) name(object *types.TypeName, args *types.TypeList) string {
	name := object.Name()
	if pkg := object.Pkg(); pkg != nil && pkg != l.pkg {
		name = strings.TrimPrefix(pkg.Path(), module) + "." + name
	}
	if args.Len() > 0 {
		name += "[" + join(args.Types(), ", ", l.spell) + "]"
	}
	return name
}

func (l *listing) typeParams(params *types.TypeParamList) string {
	if params.Len() == 0 {
		return ""
	}
	return "[" + join(params.TypeParams(), ", ", func(p *types.TypeParam) string { return l.spell(p.Constraint()) }) + "]"
}

func (l *listing) signature(s *types.Signature) string {
	param := func(v *types.Var) string {
		if s.Variadic() && v == s.Params().At(s.Params().Len()-1) {
			return "..." + strings.TrimPrefix(l.spell(v.Type()), "[]")
		}
		return l.spell(v.Type())
	}
	text := l.typeParams(s.TypeParams()) + "(" + join(s.Params().Variables(), ", ", param) + ")"
	if s.Results().Len() > 0 {
		text += " (" + join(s.Results().Variables(), ", ", param) + ")"
	}
	return text
}

func join[T any](items iter.Seq[T], separator string, text func(T) string) string {
	var texts []string
	for item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, separator)
}
