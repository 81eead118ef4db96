using System.Text;

namespace Hearth.Worker;

internal enum Kind : byte
{
    Ready = 1,
    Load,
    Loaded,
    Failed,
    Request,
    Response,
    Data,
    Credit,
    Cancel,
    Skipped,
}

internal sealed record Frame(Kind Kind, uint Id = 0)
{
    public const int MaxPayload = 1 << 20;

    public bool More { get; init; }
    public int Status { get; init; }
    public int Argument { get; init; }
    public uint ElapsedMicroseconds { get; init; }
    public ArraySegment<byte> Payload { get; init; } = ArraySegment<byte>.Empty;

    public static Frame Failed(uint id, string text)
    {
        const int MaxCharacters = MaxPayload / 4;
        return new(Kind.Failed, id) { Payload = Encoding.UTF8.GetBytes(text, 0, Math.Min(text.Length, MaxCharacters)) };
    }
}
