# hearth's image for Kubernetes. scripts/image makes the same one with no container tools.
ARG BUILDER=rust:1-bookworm
FROM ${BUILDER} AS build
# What the catalogue's installers run. Without Debian's Rack and Guzzle, they take the pinned ones.
RUN apt-get update && apt-get install --yes --no-install-recommends \
    npm default-jdk-headless maven ruby php-cli php-zip composer
COPY --from=mcr.microsoft.com/dotnet/sdk:8.0 /usr/share/dotnet /usr/share/dotnet
RUN ln -s /usr/share/dotnet/dotnet /usr/bin/dotnet
# Each version of Python compiles the bytecode of its own libraries. The last one's pip installs them all.
COPY --from=python:3.10-slim-bookworm /usr/local /usr/local
COPY --from=python:3.11-slim-bookworm /usr/local /usr/local
COPY --from=python:3.12-slim-bookworm /usr/local /usr/local
COPY --from=python:3.13-slim-bookworm /usr/local /usr/local
COPY --from=python:3.14-slim-bookworm /usr/local /usr/local
RUN ldconfig
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin hearth
RUN scripts/image --binary target/release/hearth --files /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532
ENTRYPOINT ["hearth"]
