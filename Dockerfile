FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir '/src[team]' && rm -r /src \
    && useradd --create-home elroi && install -d -o elroi /data

USER elroi
WORKDIR /data
ENV ELROI_HOME=/data
ENTRYPOINT ["elroi"]
CMD ["ui", "--host", "0.0.0.0"]
