using System.Buffers;
using static System.Buffers.Binary.BinaryPrimitives;

namespace Hearth.Worker;

/// <summary>Frames to and from hearth. One thread receives, and any may send.</summary>
internal sealed class Connection(Stream input, Stream output)
{
    private const int HeaderLength = 20;

    private readonly BufferedStream _input = new(input, 16 << 10);
    private readonly byte[] _header = new byte[HeaderLength];

    /// <summary>Returns null once hearth has gone.</summary>
    public Frame? Receive()
    {
        try
        {
            if (_input.ReadAtLeast(_header, HeaderLength, throwOnEndOfStream: false) < HeaderLength)
            {
                return null;
            }
            var payload = new byte[ReadInt32LittleEndian(_header)];
            _input.ReadExactly(payload);
            return new Frame((Kind)_header[8], ReadUInt32LittleEndian(_header.AsSpan(4)))
            {
                More = _header[9] == 1,
                Argument = ReadInt32LittleEndian(_header.AsSpan(12)),
                Payload = payload,
            };
        }
        catch (IOException)
        {
            return null;
        }
    }

    /// <param name="body">Follows the frame's own payload.</param>
    public void Send(Frame frame, ReadOnlySpan<byte> body = default)
    {
        var length = frame.Payload.Count + body.Length;
        var buffer = ArrayPool<byte>.Shared.Rent(HeaderLength + length);
        var bytes = buffer.AsSpan(0, HeaderLength + length);
        WriteInt32LittleEndian(bytes, length);
        WriteUInt32LittleEndian(bytes[4..], frame.Id);
        bytes[8] = (byte)frame.Kind;
        bytes[9] = (byte)(frame.More ? 1 : 0);
        WriteUInt16LittleEndian(bytes[10..], (ushort)frame.Status);
        WriteInt32LittleEndian(bytes[12..], frame.Argument);
        WriteUInt32LittleEndian(bytes[16..], frame.ElapsedMicroseconds);
        frame.Payload.AsSpan().CopyTo(bytes[HeaderLength..]);
        body.CopyTo(bytes[^body.Length..]);
        try
        {
            lock (output)
            {
                output.Write(bytes);
            }
        }
        catch (IOException)
        {
            // hearth has gone. The receiving thread learns that too, and ends the process.
        }
        ArrayPool<byte>.Shared.Return(buffer);
    }
}
