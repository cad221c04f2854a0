# From the repository's root:
#   docker build -f deploy/Dockerfile -t goldloop .                        for the CPU
#   docker build -f deploy/Dockerfile --build-arg TORCH=cuda -t goldloop:cuda .
FROM python:3.14-slim

ARG TORCH=cpu
WORKDIR /src
COPY requirements.txt requirements-dev.txt ./
# PyPI's torch brings CUDA with it, and uv knows where to find the build without.
# s3fs is the `s3` extra, whose versions are pinned with those of the tests.
RUN pip install --no-cache-dir uv \
    && if [ "$TORCH" = cpu ]; then export UV_TORCH_BACKEND=cpu; fi \
    && uv pip install --system --no-cache --compile-bytecode --requirement requirements.txt \
        --constraint requirements-dev.txt s3fs
COPY pyproject.toml README.md ./
COPY service service
COPY workers workers
COPY ui ui
RUN pip install --no-cache-dir --no-deps . \
    && useradd --system --uid 10001 --create-home --home-dir /data goldloop

USER goldloop
WORKDIR /data
ENV GOLDLOOP_HOME=/data HF_HOME=/data/hub
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["goldloop"]
CMD ["serve", "--host", "0.0.0.0"]
