// Passing managed structs and arrays to the library, with no garbage.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

namespace Repgraph
{
    /// <summary>An array that stays where it is.</summary>
    struct Pinned : IDisposable
    {
        GCHandle handle;

        public IntPtr Address => handle.AddrOfPinnedObject();

        public static Pinned Of<T>(T[] array, int count)
        {
            if (array == null) throw new ArgumentNullException(nameof(array));
            if (count < 0 || count > array.Length)
                throw new RepgraphException(Status.ShortBuffer, $"an array has {array.Length} elements, and not {count}");
            return new Pinned { handle = GCHandle.Alloc(array, GCHandleType.Pinned) };
        }

        public void Dispose() => handle.Free();
    }

    static class Raw<T> where T : struct
    {
        static int size;

        /// <summary>It throws for a struct that the library must not write to.</summary>
        public static int Size => size != 0 ? size : size = Measure();

        [ThreadStatic] static T[] one;

        /// <summary>This thread's array of one.</summary>
        public static T[] Holding(T value)
        {
            if (one == null) one = new T[1];
            one[0] = value;
            return one;
        }

        public static unsafe T Read(IntPtr place)
        {
            var array = Holding(default(T));
            using (var pinned = Pinned.Of(array, 1)) Buffer.MemoryCopy((void*)place, (void*)pinned.Address, Size, Size);
            return array[0];
        }

        static int Measure()
        {
            Shapes.Of(typeof(T));
            var two = new T[2];
            using (var pinned = Pinned.Of(two, 2))
                return (int)(Marshal.UnsafeAddrOfPinnedArrayElement(two, 1).ToInt64() - pinned.Address.ToInt64());
        }
    }

    /// <summary>A struct's interfaces, boxed once.</summary>
    static class Declared<T> where T : struct
    {
        public static readonly IClass Class = default(T) as IClass ?? typeof(T).GetInterfaces()
            .Where(it => it.IsGenericType && it.GetGenericTypeDefinition() == typeof(IPartOf<>))
            .Select(it => (IClass)Activator.CreateInstance(it.GetGenericArguments()[0]))
            .FirstOrDefault();
        public static readonly ICall Call = default(T) as ICall;
    }

    /// <summary>Unmanaged memory for strings and lists on their way in. It is used again, and freed only at the end.</summary>
    sealed class Scratch
    {
        readonly List<IntPtr> blocks = new List<IntPtr>();
        long room, used;

        public void Clear() => used = 0;

        public IntPtr Take(long size)
        {
            size = (size + 8) & ~7L;
            if (used + size > room)
            {
                room = Math.Max(Math.Max(2 * room, size), 1024);
                blocks.Add(Marshal.AllocHGlobal((IntPtr)room));
                used = 0;
            }
            used += size;
            return (IntPtr)(blocks[blocks.Count - 1].ToInt64() + used - size);
        }

        /// <summary>With a zero after it. Null gives a null pointer.</summary>
        public unsafe Text Copy(string text)
        {
            if (text == null) return default(Text);
            var length = Encoding.UTF8.GetByteCount(text);
            var place = (byte*)Take(length);
            fixed (char* letters = text)
                if (length != 0) Encoding.UTF8.GetBytes(letters, text.Length, place, length);
            place[length] = 0;
            return new Text { Data = (IntPtr)place, Count = (IntPtr)length };
        }

        public void Free()
        {
            blocks.ForEach(Marshal.FreeHGlobal);
            blocks.Clear();
            room = used = 0;
        }
    }
}
