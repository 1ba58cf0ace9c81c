// Checks that a struct's memory is what the library takes it for.

using System;
using System.Linq;
using System.Reflection;

namespace Repgraph
{
    static class Shapes
    {
        const BindingFlags Own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

        /// <summary>Its numbers and views, in order. It throws for a type whose offsets Marshal would get wrong.</summary>
        public static string Of(Type type)
        {
            if (type == typeof(bool) || type == typeof(char))
                throw Wrong($"a struct cannot have a {type.Name}: use a Flag or a number");
            if (type.IsEnum) return Of(Enum.GetUnderlyingType(type));
            if (type.IsPrimitive || type == typeof(Flag)) return type.Name + " ";
            if (IsView(type)) return $"[{type}] ";
            if (!type.IsValueType || !type.IsLayoutSequential)
                throw Wrong($"{type.Name} is not a plain, sequential struct");
            return string.Concat(type.GetFields(Own).OrderBy(field => field.MetadataToken).Select(field => Of(field.FieldType)));
        }

        /// <summary>The field of a game's struct that stands for a generated one, if it has one.</summary>
        public static FieldInfo Counterpart(Type own, FieldInfo generated)
        {
            var field = own.GetField(generated.Name, Own);
            if (field == null || field.FieldType == generated.FieldType) return field;
            // Numbers may be in an engine's own vector, but a view's place and its elements must be exact.
            var wanted = Of(generated.FieldType);
            if (Of(field.FieldType) == wanted && !wanted.Contains("[")) return field;
            throw Wrong($"{own.Name}.{field.Name} is a {field.FieldType}, and must be like {generated.FieldType}");
        }

        public static bool IsView(Type type) =>
            type == typeof(Text) || type.IsGenericType && type.GetGenericTypeDefinition() == typeof(Slice<>);

        public static RepgraphException Wrong(string message) => new RepgraphException(Status.WrongType, message);
    }
}
