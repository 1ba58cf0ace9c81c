// A schema, and what a client and a server have in common.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;

namespace Repgraph
{
    public sealed class Schema : IDisposable
    {
        internal ulong Handle;

        /// <summary>Takes the JSON of a manifest.</summary>
        public Schema(string manifest)
        {
            Native.Check(Native.repgraph_schema_from_manifest(Native.Utf8(manifest), out Handle));
        }

        /// <summary>What was made from it lives on.</summary>
        public void Dispose() => Native.Free(ref Handle);

        internal static byte[] ManifestOf(ulong schema)
        {
            // The first call only asks for the size.
            var status = Native.repgraph_schema_manifest(schema, null, IntPtr.Zero, out var size);
            if (status != (int)Status.ShortBuffer) Native.Check(status);
            var json = new byte[(int)size];
            Native.Check(Native.repgraph_schema_manifest(schema, json, size, out size));
            return json;
        }
    }

    public enum DisconnectReason : uint
    {
        TimedOut = 1, Refused, ByServer, ByClient, Mismatch, Limit, Protocol, Transport
    }

    /// <summary>A client or a server. Use it from one thread at a time, and dispose of it.</summary>
    public abstract class Endpoint : IDisposable
    {
        internal readonly Scratch Scratch = new Scratch();
        internal ulong Handle;

        readonly Dictionary<Type, ulong> layouts = new Dictionary<Type, ulong>();
        readonly bool keepsTime;
        ulong schema;
        string verifiedManifest;

        /// <summary>The call that the last event brought, if it brought one.</summary>
        internal uint? PolledCall;
        internal Slice<byte> PolledData;

        internal Endpoint(Schema schema, bool isOnQuic)
        {
            keepsTime = isOnQuic;
            // A copy of its own, for the layouts that are made later.
            Native.Check(Native.repgraph_schema_clone(schema.Handle, out this.schema));
        }

        /// <summary>A string for a struct that is to be written or sent before the frame ends.</summary>
        public Text Text(string text) => Open().Copy(text);

        /// <summary>A list for a struct that is to be written or sent before the frame ends.</summary>
        public unsafe Slice<T> Slice<T>(T[] elements, int count) where T : struct
        {
            var size = (long)count * Raw<T>.Size;
            using (var pinned = Pinned.Of(elements, count))
            {
                var copy = new Slice<T> { Data = Open().Take(size), Count = (IntPtr)count };
                Buffer.MemoryCopy((void*)pinned.Address, (void*)copy.Data, size, size);
                return copy;
            }
        }

        /// <summary>The call or the message that the last event brought, if it is a T.</summary>
        public bool TryGet<T>(out T value) where T : struct, ICall
        {
            var isIt = Handle != 0 && PolledCall == CallIndex<T>();
            value = isIt && PolledData.Length != 0 ? Raw<T>.Read(PolledData.Data) : default(T);
            return isIt;
        }

        public void Dispose()
        {
            foreach (var layout in layouts.Values) Native.Check(Native.repgraph_free(layout));
            layouts.Clear();
            Native.Free(ref Handle);
            Native.Free(ref schema);
            Scratch.Free();
        }

        internal uint CallIndex<T>() where T : struct, ICall => Verified(Declared<T>.Call).Index;

        internal IClass Class<T>() where T : struct, IActor =>
            Verified(Declared<T>.Class ?? throw Shapes.Wrong($"{typeof(T).Name} must be generated, or an IPartOf one that is"));

        internal ulong FrameTime(TimeSpan? now) => now.HasValue || keepsTime
            ? Nanoseconds(now.GetValueOrDefault())
            : throw new RepgraphException(Status.Invalid, "without QUIC, a frame needs the time");

        internal ulong Layout<T>() where T : struct, IActor
        {
            Open();
            if (!layouts.TryGetValue(typeof(T), out var layout)) layouts.Add(typeof(T), layout = NewLayout<T>());
            return layout;
        }

        /// <summary>Calls a function that takes a layout, and a struct for each id.</summary>
        internal void InBulk<T>(Native.Bulk function, ulong[] actors, T[] structs, int count) where T : struct, IActor
        {
            var layout = Layout<T>();
            using (Pinned ids = Pinned.Of(actors, count), all = Pinned.Of(structs, count))
                Native.Check(function(Handle, layout, ids.Address, IntPtr.Zero, all.Address, IntPtr.Zero,
                    (IntPtr)count));
        }

        /// <summary>Lists actors, and grows the array if they do not fit.</summary>
        internal int List(Native.Lister function, int classIndex, ref ulong[] actors)
        {
            if (actors == null) actors = new ulong[16];
            for (; ; )
            {
                int status;
                IntPtr count;
                using (var ids = Pinned.Of(actors, 0))
                    status = function(Handle, classIndex, ids.Address, (IntPtr)actors.Length, out count);
                if (status != (int)Status.ShortBuffer) return Native.Check(status) ? (int)count : 0;
                actors = new ulong[2 * (int)count];
            }
        }

        internal static unsafe int CopyOut(Slice<byte> datagram, byte[] buffer)
        {
            using (var to = Pinned.Of(buffer, datagram.Length))
                Buffer.MemoryCopy((void*)datagram.Data, (void*)to.Address, buffer.Length, datagram.Length);
            return datagram.Length;
        }

        internal static ulong Nanoseconds(TimeSpan time) => checked((ulong)time.Ticks * 100);

        Scratch Open() => Handle != 0 ? Scratch : throw new ObjectDisposedException(GetType().Name);

        /// <summary>A struct of another schema has other numbers, masks and sizes.</summary>
        T Verified<T>(T generated) where T : IGenerated
        {
            if (ReferenceEquals(generated.Manifest, verifiedManifest)) return generated;
            using (var own = new Schema(generated.Manifest))
                if (!Schema.ManifestOf(own.Handle).SequenceEqual(Schema.ManifestOf(schema)))
                    throw Shapes.Wrong($"{generated.GetType().Name} is of another schema: run `repgraph schema types` again");
            verifiedManifest = generated.Manifest;
            return generated;
        }

        ulong NewLayout<T>() where T : struct, IActor
        {
            var declared = Class<T>();
            var fields = declared.Fields.ToDictionary(it => it, it => Shapes.Counterpart(typeof(T),
                declared.GetType().GetField(it.Member)));
            if (typeof(T) != declared.GetType() && fields.Values.All(own => own == null))
                throw Shapes.Wrong($"no field of {typeof(T).Name} is named as one of {declared.GetType().Name}");
            Native.Check(Native.repgraph_layout_new(schema, Native.Utf8(declared.ClassName), (IntPtr)Raw<T>.Size,
                out var layout));
            try
            {
                foreach (var field in declared.Fields.Where(it => fields[it] != null))
                {
                    var offset = Marshal.OffsetOf(typeof(T), field.Member);
                    var size = (IntPtr)SizeOf(fields[field].FieldType);
                    Native.Check(Native.repgraph_layout_add(layout, Native.Utf8(field.Property), (uint)field.Type,
                        offset, size));
                }
                return layout;
            }
            catch
            {
                Native.Free(ref layout);
                throw;
            }
        }

        static int SizeOf(Type type) =>
            Shapes.IsView(type) ? Raw<Text>.Size : Marshal.SizeOf(type.IsEnum ? Enum.GetUnderlyingType(type) : type);
    }
}
