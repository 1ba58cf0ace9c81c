// What the structs of `repgraph schema types` are made of.

using System;
using System.Text;

namespace Repgraph
{
    /// <summary>A struct that holds some or all of a class's properties.</summary>
    public interface IActor { }

    /// <summary>A game's own struct. Those of its fields that are named as TClass's hold those properties.</summary>
    public interface IPartOf<TClass> : IActor where TClass : struct, IClass { }

    /// <summary>Only `repgraph schema types` implements this, and those that follow.</summary>
    public interface IGenerated
    {
        uint Index { get; }
        string Manifest { get; }
    }

    /// <summary>The struct of a class.</summary>
    public interface IClass : IActor, IGenerated
    {
        string ClassName { get; }
        Field[] Fields { get; }
    }

    /// <summary>The struct of a call or a message.</summary>
    public interface ICall : IGenerated { }

    /// <summary>The struct of the schema's input.</summary>
    public interface IInput : ICall { }

    public enum FieldType : uint
    {
        Bool = 1, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, Actor, String, Slice,
        Struct
    }

    /// <summary>Says which of a struct's fields holds a property.</summary>
    public struct Field
    {
        internal readonly string Property, Member;
        internal readonly FieldType Type;

        public Field(string property, FieldType type, string member)
        {
            Property = property;
            Type = type;
            Member = member;
        }
    }

    /// <summary>A bool of one byte, which a struct can have and still be pinned.</summary>
    public struct Flag
    {
        byte value;

        public static implicit operator bool(Flag flag) => flag.value != 0;
        public static implicit operator Flag(bool value) => new Flag { value = value ? (byte)1 : (byte)0 };
        public override string ToString() => (value != 0).ToString();
    }

    /// <summary>A view of a list, in the memory of a client or a server. The manual says how long it lasts.</summary>
    public struct Slice<T> where T : struct
    {
        internal IntPtr Data, Count;

        public int Length => (int)Count;

        public T this[int index] => (uint)index < (uint)Length
            ? Raw<T>.Read(Data + index * Raw<T>.Size)
            : throw new IndexOutOfRangeException();

        public T[] ToArray()
        {
            var copy = new T[Length];
            for (var at = 0; at < copy.Length; at++) copy[at] = this[at];
            return copy;
        }
    }

    /// <summary>A view of a string. Only ToString makes garbage.</summary>
    public struct Text
    {
        internal IntPtr Data, Count;

        /// <summary>Its UTF-8.</summary>
        public Slice<byte> Bytes => new Slice<byte> { Data = Data, Count = Count };

        public override unsafe string ToString() =>
            Count == IntPtr.Zero ? "" : Encoding.UTF8.GetString((byte*)Data, (int)Count);
    }

    public enum Status
    {
        Null = -1, Stale = -2, WrongType = -3, ShortBuffer = -4, Invalid = -5, Limit = -6, Io = -7,
        Panic = -8
    }

    public sealed class RepgraphException : Exception
    {
        public Status Status { get; }

        internal RepgraphException(Status status, string message) : base(message)
        {
            Status = status;
        }
    }
}
