namespace Hearth.Worker;

/// <summary>A <see cref="Response"/>'s body as a stream.</summary>
internal sealed class ResponseStream(Response response) : Stream
{
    public override bool CanRead => false;
    public override bool CanSeek => false;
    public override bool CanWrite => true;
    public override long Length => throw new NotSupportedException();

    public override long Position
    {
        get => throw new NotSupportedException();
        set => throw new NotSupportedException();
    }

    public override ValueTask WriteAsync(ReadOnlyMemory<byte> buffer, CancellationToken cancellationToken = default) =>
        new(WriteUnlessCancelled(buffer, cancellationToken));

    public override Task WriteAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken) =>
        WriteUnlessCancelled(buffer.AsMemory(offset, count), cancellationToken);

    public override void Write(byte[] buffer, int offset, int count) =>
        response.Write(buffer.AsMemory(offset, count)).GetAwaiter().GetResult();

    public override Task FlushAsync(CancellationToken cancellationToken) => response.Flush();

    public override void Flush() => response.Flush().GetAwaiter().GetResult();

    public override int Read(byte[] buffer, int offset, int count) => throw new NotSupportedException();

    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();

    public override void SetLength(long value) => throw new NotSupportedException();

    private Task WriteUnlessCancelled(ReadOnlyMemory<byte> bytes, CancellationToken cancellation) =>
        cancellation.IsCancellationRequested ? Task.FromCanceled(cancellation) : response.Write(bytes);
}
