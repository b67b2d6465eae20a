# See docs/deploying.md. This image has never been built; its install steps have been run outside Docker.
# It leaves out the loadtest extra, which a gateway does not need.
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/tallyroom \
    && /opt/tallyroom/bin/pip install --no-cache-dir --constraint /src/requirements.lock /src

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data tallyroom \
    && install --directory --owner tallyroom --group tallyroom --mode 0700 /data
COPY --from=build /opt/tallyroom /opt/tallyroom
# The store is one level down, since `init` writes the secret beside it and both must outlive the container.
ENV PATH=/opt/tallyroom/bin:$PATH TALLYROOM_STORE=/data/store
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["tallyroom"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080", "--metrics-port", "9100"]
